"""Drawing helpers: a fractal noise texture, and a patch of an image to paint on."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from minefire.core.images import Pixels

Field = NDArray[Any]  # float32, one value for each pixel
Colour = tuple[float, float, float]  # BGR, 0 to 255
Box = tuple[float, float, float, float]

_TILE = 256


@cache
def _cloud_tile() -> Field:
    """White noise with its fine detail damped. Made in frequency space, so it tiles without a seam."""
    frequency = np.hypot(np.fft.fftfreq(_TILE)[:, None], np.fft.rfftfreq(_TILE))
    spectrum = np.fft.rfft2(np.random.default_rng(0).normal(size=(_TILE, _TILE)))
    tile = np.fft.irfft2(spectrum / (frequency + 0.025) ** 2.2)
    return np.asarray((tile - tile.mean()) / tile.std(), np.float32)


def clouds(x: Field, y: Field) -> Field:
    """An endless texture with mean 0, deviation 1 and blobs about 20 units wide."""
    x, y = np.broadcast_arrays(x.astype(np.float32), y.astype(np.float32))
    return cv2.remap(_cloud_tile(), x.copy(), y.copy(), cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


@dataclass(frozen=True, eq=False)
class Patch:
    """A view of part of an image. `x` is a row and `y` a column of its pixels' coordinates."""

    pixels: Pixels
    x: Field
    y: Field

    @classmethod
    def of(cls, image: Pixels, x1: float, y1: float, x2: float, y2: float) -> "Patch":
        """The part of the box that is in the image, or else the nearest pixel."""
        height, width = image.shape[:2]
        left, top = min(max(int(x1), 0), width - 1), min(max(int(y1), 0), height - 1)
        right, bottom = min(max(int(x2) + 1, left + 1), width), min(max(int(y2) + 1, top + 1), height)
        x, y = np.arange(left, right, dtype=np.float32), np.arange(top, bottom, dtype=np.float32)
        return cls(image[top:bottom, left:right], x[None, :], y[:, None])

    def add_light(self, strength: Field, colour: Colour) -> None:
        self.pixels[:] = cv2.add(self.pixels, tinted(strength, colour))

    def cover(self, paint: Pixels, opacity: Field) -> None:
        opacity = opacity.astype(np.float32)
        self.pixels[:] = cv2.blendLinear(paint, self.pixels, opacity, 1 - opacity)

    def bounds(self, painted: NDArray[np.bool_]) -> Box | None:
        left, top, width, height = cv2.boundingRect(painted.astype(np.uint8))
        left, top = left + int(self.x[0, 0]), top + int(self.y[0, 0])
        return (left, top, left + width, top + height) if min(width, height) >= 3 else None


def tinted(shade: Field, colour: Colour) -> Pixels:
    """`colour` scaled by `shade` at each pixel."""
    shade = np.maximum(shade, 0)
    return np.asarray(cv2.merge([cv2.convertScaleAbs(shade, alpha=channel) for channel in colour]), np.uint8)
