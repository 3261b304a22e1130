"""Finds the smallest fire that raises an alarm in one place of a view."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from pydantic import BaseModel

from minefire.alarms.settings import AlarmSettings
from minefire.core.confirmation import Hazard
from minefire.core.images import Pixels
from minefire.core.letterbox import resize_long_side
from minefire.drill.fires import Fire
from minefire.drill.trial import Trial
from minefire.runtime.detector import Detector
from minefire.video.reader import read_frames

# Shares of the frame's long side. The search starts at the middle one.
SIZES: dict[Hazard, Sequence[float]] = {
    "fire": (0.0125, 0.025, 0.05, 0.1, 0.2),
    "smoke": (0.025, 0.05, 0.1, 0.2, 0.28),
}
_BACKGROUND_FRAMES = 30


class Smallest(BaseModel):
    """`size` and `seconds` are None where not even the largest fire raised an alarm."""

    x: float
    y: float
    size: float | None = None
    seconds: float | None = None


def read_background(video: Path, fps: float, long_side: int | None = None) -> list[Pixels]:
    frames = (frame for _, frame in islice(read_frames(video, fps), _BACKGROUND_FRAMES))
    return [resize_long_side(frame, long_side) if long_side else frame for frame in frames]


def smallest_seen(
    fire: Fire,
    x: float,
    y: float,
    detector: Detector,
    background: Sequence[Pixels],
    settings: AlarmSettings,
    fps: float,
    sizes: Sequence[float],
) -> Smallest:
    """Goes down while the fire is seen, or up until it is."""
    best, index, direction = Smallest(x=x, y=y), len(sizes) // 2, 0
    while 0 <= index < len(sizes):
        seconds = Trial(fire, x, y, sizes[index]).seconds_to_alarm(detector, background, settings, fps)
        if seconds is not None:
            best = Smallest(x=x, y=y, size=sizes[index], seconds=seconds)
        onward = 1 if seconds is None else -1
        if direction == -onward:
            break
        index, direction = index + onward, onward
    return best
