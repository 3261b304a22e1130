"""Synthetic hard negatives: skies, sunsets, bare walls and orange things, which fire data sets lack."""

import cv2
import numpy as np
from numpy.random import Generator

from minefire.core.images import Pixels
from minefire.synthetic.canvas import clouds
from minefire.synthetic.lights import WARM, Lamp

# BGR: the zenith, the horizon, a cloud's shaded side and its lit side
_DAY = ((200, 130, 70), (240, 220, 200), (190, 175, 170), (255, 252, 250))
_OVERCAST = ((135, 122, 115), (205, 200, 195), (115, 105, 100), (200, 195, 190))
_SUNSET = ((120, 85, 80), (70, 190, 255), (70, 55, 80), (60, 140, 255))
_AFTERGLOW = ((30, 45, 130), (30, 160, 255), (25, 30, 75), (35, 100, 240))
_SKIES = np.array((_DAY, _OVERCAST, _SUNSET, _AFTERGLOW), np.float32)
_FIRST_EVENING = 2
_GRID = 96


def _blend(first: np.ndarray, second: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return np.asarray(first + (second - first) * np.clip(alpha, 0, 1)[..., None], np.float32)


def paint_sky(image: Pixels, rng: Generator) -> Pixels:
    """The image becomes the ground, under clouds that flatten toward the horizon."""
    (height, width), kind, level = image.shape[:2], rng.integers(len(_SKIES)), rng.uniform(0.4, 0.9)
    zenith, horizon, shaded, lit = _SKIES[kind] * rng.uniform(0.8, 1.1, (4, 1)) + rng.normal(0, 8, (4, 3))
    y, x = np.mgrid[0 : 1 : _GRID * 1j, -0.5 : 0.5 : _GRID * 1j].astype(np.float32)
    descent = np.minimum(y / level, 1)
    distance = rng.uniform(15, 60) / (rng.uniform(1.15, 1.8) - descent)
    across, away = x * distance + rng.uniform(0, 256), distance * 2 + rng.uniform(0, 256)
    density = clouds(across, away)
    cloud = _blend(shaded, lit, 0.5 + clouds(across, away + 2) - density + (descent - 0.5) / 2)
    cover = (density + rng.uniform(-1, 0.8)) * rng.uniform(0.5, 2)
    small = _blend(_blend(zenith, horizon, descent**1.5), cloud, cover)
    sky = np.asarray(cv2.resize(small.clip(0, 255).astype(np.uint8), (width, height)), np.uint8)
    if kind >= _FIRST_EVENING and rng.random() < 0.7:
        sun = (width * rng.uniform(0.1, 0.9), height * level * rng.uniform(0.7, 1))
        Lamp(*sun, width * rng.uniform(0.015, 0.06), WARM, rng.uniform(1, 1.5)).paint(sky)

    columns = np.linspace(0, rng.uniform(20, 200), width, dtype=np.float32)[None]
    skyline = height * (level + rng.uniform(0, 0.05) * clouds(columns, columns * 0 + rng.uniform(0, 256)))
    ground = cv2.convertScaleAbs(image, alpha=rng.uniform(0.05, 0.6) if kind >= _FIRST_EVENING else 1)
    if rng.random() < 0.3:  # Water
        mirrored = np.clip(round(2 * level * height) - np.arange(height), 0, height - 1)
        ground = cv2.addWeighted(ground, 0.3, sky[mirrored], 0.6, 0)
    cv2.copyTo(sky, (np.arange(height)[:, None] < skyline).astype(np.uint8), ground)
    return np.asarray(ground, np.uint8)


def paint_walls(image: Pixels, rng: Generator) -> Pixels:
    """Covers much of the image with evenly lit, nearly colourless panels that have straight edges."""
    image, size = image.copy(), np.array(image.shape[1::-1])
    for _ in range(rng.integers(1, 4)):
        paint = rng.uniform(60, 235) + rng.normal(0, 5, 3) + rng.normal(0, rng.uniform(2, 16), (3, 3, 1))
        wall = cv2.resize(paint.clip(0, 255).astype(np.uint8), size.tolist(), interpolation=cv2.INTER_CUBIC)
        corners = cv2.boxPoints((size * rng.random(2), size * rng.uniform(0.4, 1.6, 2), rng.normal(0, 8)))
        mask = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), corners.astype(np.int32), (1,))
        cv2.copyTo(wall, mask, image)
    return image


def paint_orange(image: Pixels, rng: Generator) -> Pixels:
    """Gives the bright parts the colours of a flame, and leaves them their own texture."""
    grey = cv2.equalizeHist(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
    colour = np.array([rng.uniform(0, 60), rng.uniform(60, 200), 255], np.float32)
    dyed = cv2.transform(grey, colour[:, None] / 255 * rng.uniform(0.8, 1.2))
    return np.asarray(cv2.copyTo(dyed, (grey > rng.uniform(0, 200)).astype(np.uint8), image.copy()), np.uint8)


def paint_calm_scene(image: Pixels, rng: Generator) -> Pixels:
    """`image` must show no fire and no smoke."""
    return (paint_sky, paint_sky, paint_walls, paint_orange)[rng.integers(4)](image, rng)
