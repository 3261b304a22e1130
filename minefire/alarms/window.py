"""A rectangle of a frame, and the picture that the networks are given of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from minefire.alarms.history import Box
from minefire.core.detections import Detection
from minefire.core.images import Pixels
from minefire.core.letterbox import resize_long_side


@dataclass(frozen=True)
class Window:
    """It lies within the frame. Its picture is scaled so that the long side has `size` pixels."""

    left: float
    top: float
    width: int
    height: int
    size: int

    @classmethod
    def of_fractions(cls, box: Box, frame: Pixels, size: int) -> Self:
        left, top, right, bottom = (np.array(box) * np.tile(frame.shape[1::-1], 2)).tolist()
        return cls._within(frame, left, top, right - left, bottom - top, size)

    @classmethod
    def around(cls, box: Box, side: float, frame: Pixels, size: int) -> Self:
        """A square about the middle of `box`."""
        side = min(side, *frame.shape[:2])
        return cls._within(
            frame, (box[0] + box[2] - side) / 2, (box[1] + box[3] - side) / 2, side, side, size
        )

    @classmethod
    def _within(cls, frame: Pixels, left: float, top: float, width: float, height: float, size: int) -> Self:
        rows, columns = frame.shape[:2]
        width, height = min(max(round(width), 1), columns), min(max(round(height), 1), rows)
        return cls(min(max(left, 0), columns - width), min(max(top, 0), rows - height), width, height, size)

    def moved(self, follow: Callable[[Box], Box], frame: Pixels) -> Self:
        """Stays on the scene when the camera turns."""
        left, top, _, _ = follow((self.left, self.top, self.left + self.width, self.top + self.height))
        return self._within(frame, left, top, self.width, self.height, self.size)

    def cut(self, frame: Pixels) -> Pixels:
        left, top = round(self.left), round(self.top)
        return resize_long_side(frame[top : top + self.height, left : left + self.width], self.size)

    def to_frame(self, detection: Detection) -> Detection:
        scale, corner = max(self.width, self.height) / self.size, (round(self.left), round(self.top))
        return detection._replace(box=tuple((np.array(detection.box) * scale + corner * 2).tolist()))

    def frames(self, box: Box) -> bool:
        """Whether it shows the box well: near its middle, and neither tiny nor filling it."""
        across = (box[0] + box[2]) / 2 - self.left - self.width / 2
        down = (box[1] + box[3]) / 2 - self.top - self.height / 2
        share = max((box[2] - box[0]) / self.width, (box[3] - box[1]) / self.height)
        return abs(across) < 0.45 * self.width and abs(down) < 0.45 * self.height and 0.1 < share < 1
