"""Puts lights, flames and smoke in a roadway, and adds sensor noise."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from minefire.core.detections import Detection
from minefire.core.images import Pixels
from minefire.synthetic.combustion import Flame, Plume
from minefire.synthetic.lights import AMBER, RED, WARM, WHITE, Lamp, add_dust, headlights
from minefire.synthetic.roadway import Roadway

CLASSES = ("fire", "smoke")
FRAME_SIZE = (416, 234)
_SPARE_GRAIN = 4096


def paint_setting(roadway: Roadway, rng: np.random.Generator) -> Pixels:
    """The roadway with its roof lamps, and at times dust, a vehicle or a beacon."""
    image = roadway.paint(rng)
    if rng.random() < 0.35:
        add_dust(image, rng)

    def lamp_at(right: float, up: float, ahead: float, metres: float) -> tuple[float, float, float]:
        return (*roadway.project(right, up, ahead), max(metres * roadway.focal_length / ahead, 0.8))

    right, colour, stretch = rng.uniform(-0.8, 0.8), (WHITE, WARM)[rng.integers(2)], rng.uniform(1, 2)
    for ahead in np.arange(rng.uniform(3, 6), 26, rng.uniform(3.5, 7)).tolist():
        Lamp(*lamp_at(right, roadway.roof * 0.85, ahead, 0.08), colour, stretch).paint(image)
    if rng.random() < 0.3:
        place = lamp_at(rng.uniform(-1, 1), 0.9, rng.uniform(5, 14), 0.13)
        for lamp in headlights(*place, (WHITE, WARM, RED)[rng.integers(3)]):
            lamp.paint(image)
    if rng.random() < 0.4:
        wall = rng.choice((-0.8, 0.8)).item() * roadway.half_width
        place = lamp_at(wall, rng.uniform(0.8, 1.9), rng.uniform(4, 9), 0.13)
        Lamp(*place, (AMBER, RED)[rng.integers(2)], 0.8).paint(image, beam=rng.uniform(0, 6.3))
    return image


def place_fire(roadway: Roadway, rng: np.random.Generator) -> tuple[Flame, Plume]:
    """A flame on the floor, in view, and the smoke that would rise from it."""
    width, height = roadway.size
    ahead = rng.uniform(4, 8.5)
    x, y = roadway.project(rng.uniform(-0.6, 0.6) * roadway.half_width, 0, ahead)
    x, y = min(max(x, 0.12 * width), 0.88 * width), min(y, 0.95 * height)
    metre, phase = roadway.focal_length / ahead, rng.uniform(0, 256)
    flame = Flame(x, y, metre * rng.uniform(0.6, 1.4), metre * rng.uniform(0.8, 1.5), phase)
    size = (metre * rng.uniform(1.4, 2.4), metre * rng.uniform(1.7, 2.5))
    return flame, Plume(
        x, y - 0.4 * flame.height, *size, rng.uniform(-0.9, 0.9), rng.uniform(105, 185), phase
    )


def paint_burning(image: Pixels, sources: list[Flame | Plume], seconds: float) -> list[Detection]:
    boxes = [
        ("fire" if isinstance(source, Flame) else "smoke", source.paint(image, seconds)) for source in sources
    ]
    return [Detection(label, 1.0, box) for label, box in boxes if box]


@cache
def _grain(values: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(values + _SPARE_GRAIN, np.float32)


def add_sensor_noise(image: Pixels, rng: np.random.Generator, deviation: float = 2.5) -> Pixels:
    """Returns a noisy copy. A random window of cached noise is far faster than sampling more."""
    start = rng.integers(_SPARE_GRAIN)
    grain = _grain(image.size)[start : start + image.size].reshape(image.shape)
    return np.asarray(cv2.addWeighted(image, 1, grain, deviation, 0, dtype=cv2.CV_8U), np.uint8)


def draw_scene(contents: tuple[str, ...], rng: np.random.Generator) -> tuple[Pixels, list[Detection]]:
    """A random roadway with `contents`, which are class names, and their boxes."""
    roadway = Roadway.random(FRAME_SIZE, rng)
    image = paint_setting(roadway, rng)
    flame, plume = place_fire(roadway, rng)
    sources: list[Flame | Plume] = [flame if label == "fire" else plume for label in contents]
    boxes = paint_burning(image, sources, rng.uniform(0, 60))
    return add_sensor_noise(image, rng, rng.uniform(1, 4)), boxes
