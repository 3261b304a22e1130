"""One fire of one size in one place, run through the alarm code."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from minefire.alarms.history import Box
from minefire.alarms.settings import AlarmSettings
from minefire.core.boxes import box_iou
from minefire.core.images import Pixels, compressed
from minefire.drill.fires import FIRE_SIZE, PATCH_SIZE, Fire, to_and_fro
from minefire.runtime.detector import Detector
from minefire.runtime.replay import watch_frames

IGNITION_SECONDS, DEADLINE_SECONDS = 2.0, 10.0
_QUALITY = 80  # Of JPEG, which stands in for the camera's encoder
_SAME_PLACE_IOU = 0.04


@dataclass(frozen=True)
class Trial:
    """`x` and `y` are the fire's middle in fractions of the frame, and `size` its share of the long side."""

    fire: Fire
    x: float
    y: float
    size: float

    def box(self, frame: Pixels) -> Box:
        rows, columns = frame.shape[:2]
        x, y, reach = self.x * columns, self.y * rows, self.size * max(rows, columns) / 2
        return (x - reach, y - reach, x + reach, y + reach)

    def frames(self, background: Sequence[Pixels], fps: float) -> Iterator[tuple[float, Pixels]]:
        for index in range(round((IGNITION_SECONDS + DEADLINE_SECONDS) * fps) + 1):
            frame, burnt = to_and_fro(background, index), index / fps - IGNITION_SECONDS
            yield index / fps, frame if burnt < 0 else self.painted(frame, burnt)

    def painted(self, frame: Pixels, seconds: float) -> Pixels:
        (rows, columns), frame = frame.shape[:2], frame.copy()
        side = min(max(round(self.size * max(rows, columns) * PATCH_SIZE / FIRE_SIZE), 4), rows, columns)
        left = min(max(round(self.x * columns - side / 2), 0), columns - side)
        top = min(max(round(self.y * rows - side / 2), 0), rows - side)
        behind = frame[top : top + side, left : left + side]
        patch = self.fire.painted(np.asarray(cv2.resize(behind, (PATCH_SIZE, PATCH_SIZE)), np.uint8), seconds)
        scaled = np.asarray(cv2.resize(patch, (side, side), interpolation=cv2.INTER_AREA), np.uint8)
        opacity = _soft_disc(side)
        behind[:] = cv2.blendLinear(compressed(scaled, _QUALITY), behind, opacity, 1 - opacity)
        return frame

    def seconds_to_alarm(
        self, detector: Detector, background: Sequence[Pixels], settings: AlarmSettings, fps: float
    ) -> float | None:
        """None if there is no alarm in that place by the deadline."""
        place, earlier = np.array([self.box(background[0])], np.float32), set[int]()
        watched = watch_frames(detector, detector.verifier, self.frames(background, fps), settings)
        for seconds, _, monitor in watched:
            for alarm in monitor.active:
                if seconds <= IGNITION_SECONDS:
                    earlier.add(alarm.id)
                elif (
                    alarm.id not in earlier and box_iou(place, np.array([alarm.box]))[0, 0] > _SAME_PLACE_IOU
                ):
                    return round(seconds - IGNITION_SECONDS, 1)
        return None


@cache
def _soft_disc(side: int) -> NDArray[np.float32]:
    """Opaque over the fire, and fading to nothing at the patch's edge."""
    steps = np.linspace(-1, 1, side, dtype=np.float32)
    return np.asarray(np.interp(np.hypot(steps, steps[:, None]), (0.55, 0.95), (1, 0)), np.float32)
