"""Fits an image to a network's input without distorting it."""

from dataclasses import dataclass

import cv2
import numpy as np

from minefire.core.boxes import Boxes, clip_boxes
from minefire.core.images import Pixels

PAD_VALUE = 114


def resize_long_side(image: Pixels, size: int) -> Pixels:
    height, width = image.shape[:2]
    scale = size / max(height, width)
    target = (max(round(width * scale), 1), max(round(height * scale), 1))
    if target == (width, height):
        return image
    if scale < 0.4:
        # One step this steep would skip most pixels, and a distant flame with them.
        image = np.asarray(cv2.resize(image, (2 * target[0], 2 * target[1])), np.uint8)
    return np.asarray(cv2.resize(image, target), np.uint8)


@dataclass(frozen=True, eq=False)
class Letterboxed:
    """A scaled and padded image, and how to map boxes back to the original."""

    pixels: Pixels
    scale: tuple[float, float]
    original_size: tuple[int, int]

    def to_original(self, boxes: Boxes) -> Boxes:
        return clip_boxes(np.divide(boxes, self.scale * 2, dtype=np.float32), *self.original_size)


def letterbox(image: Pixels, size: int, multiple: int) -> Letterboxed:
    """Scales the long side to `size`, then pads the right and bottom up to a `multiple`."""
    resized = resize_long_side(image, size)
    height, width = resized.shape[:2]
    padded = cv2.copyMakeBorder(
        resized, 0, -height % multiple, 0, -width % multiple, cv2.BORDER_CONSTANT, value=[PAD_VALUE] * 3
    )
    scale = (width / image.shape[1], height / image.shape[0])
    return Letterboxed(np.asarray(padded, np.uint8), scale, (image.shape[1], image.shape[0]))
