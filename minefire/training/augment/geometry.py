"""Geometric augmentation: affine warps, mosaic, instance MixUp and crops."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from minefire.core.boxes import Boxes, box_area, box_intersection, clip_boxes
from minefire.core.images import Pixels
from minefire.core.letterbox import PAD_VALUE
from minefire.models.recipe import Augmentation

_MIN_VISIBLE = 0.2
_MIN_SIDE = 2


class Example(NamedTuple):
    """An image and its labels, during augmentation."""

    pixels: Pixels
    boxes: Boxes
    class_ids: NDArray[np.int64]
    labelled: NDArray[np.bool_]


def warp(example: Example, matrix: NDArray[np.float64], width: int, height: int) -> Example:
    """Applies a 2×3 matrix, and drops the boxes that it pushes mostly out of view."""
    linear, shift = matrix[:, :2], matrix[:, 2]
    # OpenCV counts from the middle of the first pixel, and boxes from its corner.
    for_pixels = np.column_stack((linear, shift + linear.sum(1) / 2 - 0.5))
    pixels = cv2.warpAffine(example.pixels, for_pixels, (width, height), borderValue=[PAD_VALUE] * 3)

    centres = (example.boxes[:, :2] + example.boxes[:, 2:]) / 2 @ linear.T + shift
    # The box of the inscribed ellipse: that of the rotated corners is too loose for a flame.
    half_sizes = np.sqrt(((example.boxes[:, 2:] - example.boxes[:, :2]) / 2) ** 2 @ (linear**2).T)
    moved = np.hstack((centres - half_sizes, centres + half_sizes)).astype(np.float32)
    boxes = clip_boxes(moved, width, height)
    keep = (box_area(boxes) >= _MIN_VISIBLE * box_area(moved)) & (
        (boxes[:, 2:] - boxes[:, :2]).min(1) >= _MIN_SIDE
    )
    return Example(np.asarray(pixels, np.uint8), boxes[keep], example.class_ids[keep], example.labelled)


def _random_warp(
    example: Example, width: int, height: int, scale: float, settings: Augmentation, rng: Generator
) -> Example:
    scale *= 1 + rng.uniform(-1, 1) * settings.scale
    stretch = (1 + settings.stretch) ** rng.uniform(-1, 1)
    mirror = -1 if rng.random() < settings.flip else 1
    rotation = cv2.getRotationMatrix2D((0, 0), rng.uniform(-1, 1) * settings.rotate_degrees, scale)[:, :2]
    linear = rotation * np.array([mirror * stretch, 1 / stretch])
    middle = np.array([width, height]) * (0.5 + rng.uniform(-1, 1, 2) * settings.translate)
    shift = middle - linear @ np.array(example.pixels.shape[1::-1]) / 2
    return warp(example, np.column_stack((linear, shift)), width, height)


def random_affine(example: Example, size: int, settings: Augmentation, rng: Generator) -> Example:
    return _random_warp(example, size, size, size / max(example.pixels.shape[:2]), settings, rng)


def mosaic(four: Sequence[Example], size: int, settings: Augmentation, rng: Generator) -> Example:
    x, y = (rng.uniform(0.3, 0.7, 2) * size).astype(int).tolist()
    regions = ((0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size))
    pixels = np.empty((size, size, 3), np.uint8)
    boxes, class_ids = [], []
    for example, (left, top, right, bottom) in zip(four, regions, strict=True):
        width, height = right - left, bottom - top
        covering = max(width / example.pixels.shape[1], height / example.pixels.shape[0])
        tile = _random_warp(example, width, height, covering * 1.1, settings, rng)
        pixels[top:bottom, left:right] = tile.pixels
        boxes.append(tile.boxes + np.array([left, top, left, top], np.float32))
        class_ids.append(tile.class_ids)
    labelled = np.logical_and.reduce([example.labelled for example in four])
    return Example(pixels, np.concatenate(boxes), np.concatenate(class_ids), labelled)


def instance_mixup(example: Example, donor: Example, rng: Generator) -> Example:
    """Blends one of the donor's objects, and those that lie within it, into an image of its size."""
    if len(donor.boxes) == 0:
        return example
    region = donor.boxes[rng.integers(len(donor.boxes))]
    left, top, right, bottom = region.round().astype(int)
    window, alpha = np.s_[top:bottom, left:right], rng.beta(16, 16)
    pixels = example.pixels.copy()
    pixels[window] = cv2.addWeighted(donor.pixels[window], alpha, pixels[window], 1 - alpha, 0)
    within = box_intersection(donor.boxes, region[None])[:, 0] >= box_area(donor.boxes) / 2
    boxes = np.clip(donor.boxes[within], np.tile(region[:2], 2), np.tile(region[2:], 2))
    return Example(
        pixels,
        np.concatenate((example.boxes, boxes)),
        np.concatenate((example.class_ids, donor.class_ids[within])),
        example.labelled & donor.labelled,
    )


def background_crop(example: Example, rng: Generator) -> Example:
    """A part of the image that no box touches, or the whole image if no such part is found.

    Fire data sets have few ordinary scenes, and a model that sees none finds smoke in any wall.
    """
    size = np.array(example.pixels.shape[1::-1])
    sides = rng.uniform(0.3, 0.7, (16, 2)) * size
    corners = rng.random((16, 2)) * (size - sides)
    windows = np.hstack((corners, corners + sides)).astype(np.float32)
    free = windows[~box_intersection(windows, example.boxes).any(1)]
    if len(free) == 0 or size.min() < 16:
        return example
    left, top, right, bottom = free[box_area(free).argmax()].astype(int)
    pixels = example.pixels[top:bottom, left:right]
    return Example(pixels, example.boxes[:0], example.class_ids[:0], example.labelled)
