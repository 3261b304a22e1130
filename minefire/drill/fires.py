"""The fires of a drill: real flames cut from clips, and generated flames and smoke."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Protocol, TypeVar

import cv2
import numpy as np

from minefire.core.boxes import box_iou
from minefire.core.confirmation import Hazard
from minefire.core.images import Pixels
from minefire.runtime.detector import Detector
from minefire.synthetic.combustion import Flame, Plume
from minefire.video.reader import read_frames

Item = TypeVar("Item")

PATCH_SIZE, FIRE_SIZE = 192, 96  # A fire is painted in the middle of a patch, which is then scaled.
_CUT_FPS, _CUT_FRAMES, _FEWEST_FRAMES = 5, 50, 15
_STEADY_IOU, _STEADY_SHARE = 0.4, 0.6  # A flame is cut out only if it stays in one box for most of the time.
_GROWTH_SECONDS = 3.0


class Fire(Protocol):
    """Something that burns in the same way each time."""

    @property
    def hazard(self) -> Hazard: ...

    def painted(self, behind: Pixels, seconds: float) -> Pixels:
        """The patch `behind`, with the fire as it is this long after it started."""


def to_and_fro(items: Sequence[Item], index: int) -> Item:
    """Plays forward and back for ever, which unlike a loop has no cut."""
    last = max(len(items) - 1, 1)
    return items[min(last - abs(index % (2 * last) - last), len(items) - 1)]


@dataclass(frozen=True)
class GeneratedFlame:
    """A flame from the generator of the demo's scenes."""

    seed: int
    hazard: Hazard = "fire"

    def painted(self, behind: Pixels, seconds: float) -> Pixels:
        slimness, phase = np.random.default_rng(self.seed).uniform((0.5, 0), (0.9, 256))
        patch, middle = behind.copy(), PATCH_SIZE / 2
        Flame(middle, middle + FIRE_SIZE / 2, slimness * FIRE_SIZE, FIRE_SIZE, phase).paint(patch, seconds)
        return patch


@dataclass(frozen=True)
class GeneratedSmoke:
    """A plume that grows from one source, darker or paler than what is behind it."""

    seed: int
    hazard: Hazard = "smoke"

    def painted(self, behind: Pixels, seconds: float) -> Pixels:
        lean, phase = np.random.default_rng(self.seed).uniform((-0.5, 0), (0.5, 256))
        patch, middle, level = behind.copy(), PATCH_SIZE / 2, float(behind.mean())
        height = FIRE_SIZE * min(0.4 + 0.6 * seconds / _GROWTH_SECONDS, 1)
        grey = level + (80 if level < 125 else -80)
        Plume(middle, middle + FIRE_SIZE / 2, 0.7 * height, height, lean, grey, phase).paint(patch, seconds)
        return patch


@dataclass(frozen=True)
class FilmedFlame:
    """A real flame, with a little of what was around it."""

    name: str
    patches: Sequence[Pixels] = field(repr=False, compare=False)
    checksum: int  # Of the patches
    hazard: Hazard = "fire"

    def painted(self, behind: Pixels, seconds: float) -> Pixels:
        return to_and_fro(self.patches, round(seconds * _CUT_FPS))


def cut_flame(detector: Detector, video: Path) -> FilmedFlame | None:
    """None unless the detector finds a flame that keeps its place."""

    def frames() -> Iterator[tuple[float, Pixels]]:
        return islice(read_frames(video, _CUT_FPS), _CUT_FRAMES)

    best = [
        next((box for label, _, box in detector(frame) if label == "fire"), None) for _, frame in frames()
    ]
    boxes = np.array([box for box in best if box], np.float32)
    if len(boxes) < _FEWEST_FRAMES:
        return None
    alike = box_iou(boxes, boxes) > _STEADY_IOU
    if alike.sum(1).max() < _STEADY_SHARE * len(best):
        return None
    corners = np.median(boxes[alike[alike.sum(1).argmax()]], axis=0).reshape(2, 2)
    scale = float(FIRE_SIZE / np.ptp(corners, axis=0).max())
    middle, size = (corners.mean(0) * scale).tolist(), (PATCH_SIZE, PATCH_SIZE)
    scaled = (cv2.resize(frame, None, None, scale, scale, cv2.INTER_AREA) for _, frame in frames())
    patches = [np.asarray(cv2.getRectSubPix(each, size, middle), np.uint8) for each in scaled]
    return FilmedFlame(video.name, patches, zlib.crc32(np.array(patches).tobytes()))
