"""Lamps, beacons and headlights: what a fire detector mistakes for fire."""

import numpy as np
from numpy.random import Generator

from minefire.core.boxes import box_intersection
from minefire.synthetic.lights import add_decoy
from minefire.training.augment.geometry import Example


def with_decoy_light(example: Example, rng: Generator) -> Example:
    """Paints one light, unless it would fall on a labelled object."""
    pixels = example.pixels.copy()
    light = np.array([add_decoy(pixels, rng)], np.float32)
    return example if box_intersection(light, example.boxes).any() else example._replace(pixels=pixels)
