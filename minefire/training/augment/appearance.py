"""Photometric augmentation: colour, noise, blur, night mode, dust and decoy lights."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from minefire.core.boxes import box_intersection
from minefire.core.images import Pixels, compressed
from minefire.models.recipe import Augmentation
from minefire.synthetic.lights import add_decoy
from minefire.training.augment.geometry import Example

_LEVELS = np.arange(256, dtype=np.float32)
_GREY_AXIS = np.ones(3) / np.sqrt(3)


def _pixels(array: Any) -> Pixels:
    return np.asarray(array, np.uint8)


def jitter_colour(image: Pixels, settings: Augmentation, rng: Generator) -> Pixels:
    """Brightness, contrast and hue as one matrix: hue is a rotation about the grey axis."""
    brightness, contrast, hue = rng.uniform(-1, 1, 3) * (
        settings.brightness,
        settings.contrast,
        settings.hue_degrees,
    )
    rotation = cv2.Rodrigues(_GREY_AXIS * np.radians(hue))[0]
    offset = np.full(3, -contrast * image[::16, ::16].mean())
    return _pixels(
        cv2.transform(image, (1 + brightness) * np.column_stack(((1 + contrast) * rotation, offset)))
    )


def add_noise(image: Pixels, rng: Generator) -> Pixels:
    grain = rng.standard_normal((64, 64, 3), np.float32) * rng.uniform(2, 12)
    height, width = image.shape[:2]
    tiled = np.tile(grain.astype(np.int16), (height // 64 + 1, width // 64 + 1, 1))[:height, :width]
    return _pixels(cv2.add(image, tiled, dtype=cv2.CV_8U))


def motion_blur(image: Pixels, rng: Generator) -> Pixels:
    reach, angle = int(rng.integers(1, 4)), rng.uniform(0, np.pi)
    x, y = round(reach * np.cos(angle)), round(reach * np.sin(angle))
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    cv2.line(kernel, (reach - x, reach - y), (reach + x, reach + y), (1,))
    return _pixels(cv2.filter2D(image, -1, kernel / kernel.sum()))


def low_resolution(image: Pixels, rng: Generator) -> Pixels:
    """A few compressed pixels, enlarged, as in a close look at something far away."""
    scale = rng.uniform(0.35, 0.8)
    small = _pixels(cv2.resize(image, None, None, scale, scale, cv2.INTER_AREA))
    return _pixels(cv2.resize(compressed(small, int(rng.integers(35, 85))), image.shape[1::-1]))


def infrared(image: Pixels, rng: Generator) -> Pixels:
    """Grey, with reds at their brightest, as a camera in night mode sees them."""
    red = rng.uniform(0.35, 0.7)
    return _pixels(cv2.transform(image, np.tile([(1 - red) * 0.25, (1 - red) * 0.75, red], (3, 1))))


def low_light(image: Pixels, rng: Generator) -> Pixels:
    """Darkens the surroundings more than the lights."""
    curve = 255 * (_LEVELS / 255) ** rng.uniform(1.3, 2.2) * rng.uniform(0.75, 1)
    return _pixels(cv2.LUT(image, curve.astype(np.uint8)))


def add_dust(image: Pixels, rng: Generator) -> Pixels:
    """An even haze over the whole view. A patchy one would be unlabelled smoke."""
    haze = rng.uniform(70, 170) * np.array([0.85, 0.95, 1]) + rng.normal(0, 6, (3, 3, 3))
    stretched = cv2.resize(haze.astype(np.uint8), image.shape[1::-1])
    density = rng.uniform(0.1, 0.35)
    return _pixels(cv2.addWeighted(image, 1 - density, stretched, density, 0))


def change_appearance(image: Pixels, settings: Augmentation, rng: Generator) -> Pixels:
    image = jitter_colour(image, settings, rng)
    for probability, change in (
        (settings.dust, add_dust),
        (settings.low_light, low_light),
        (settings.motion_blur, motion_blur),
        (settings.noise, add_noise),
        (settings.low_resolution, low_resolution),
        (settings.infrared, infrared),
    ):
        if rng.random() < probability:
            image = change(image, rng)
    return image


def with_decoy_light(example: Example, rng: Generator) -> Example:
    """Paints a lamp, a beacon or headlights as a hard negative, unless it would fall on a labelled object."""
    pixels = example.pixels.copy()
    light = np.array([add_decoy(pixels, rng)], np.float32)
    return example if box_intersection(light, example.boxes).any() else example._replace(pixels=pixels)
