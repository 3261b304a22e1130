"""The last few seconds of a camera in grey, with its shake taken out."""

import math
from collections import deque
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from minefire.core.images import Pixels
from minefire.core.letterbox import resize_long_side

Grey = NDArray[Any]  # [height, width], levels 0 to 255
Box = tuple[float, float, float, float]

_LONG_SIDE = 640
_LEVELS = 4
_FRAMES = 13
_CROP_SIDE = 36  # Crops have about this many pixels squared, whatever the size of the box
_SMALLEST_WINDOW = 20
_MARGIN = 0.15
_LANDMARKS = np.stack(np.meshgrid(np.linspace(0.08, 0.92, 9), np.linspace(0.1, 0.9, 5)), -1).reshape(-1, 2)
_FEWEST_LANDMARKS = 6
# A fall to this in one frame is a cut, as between joined recordings. The old scene would hide a fire.
_CUT_STEADINESS = 0.25
_CHANGED_LEVELS, _CHANGED_PIXELS = 8, 8


@dataclass(frozen=True, eq=False)
class _Frame:
    pyramid: list[Grey]
    from_newest: NDArray[np.float64]  # [3, 3], takes a point of the newest frame into this one


@dataclass(frozen=True, eq=False)
class Crops:
    """One part of the scene over time, oldest first."""

    pixels: NDArray[np.float32]  # [frames, height, width]
    colour: Pixels  # The newest again


class History:
    """The last frames, and how the camera moved between them."""

    def __init__(self) -> None:
        self._steadiness = 1.0  # The share of the view that the last frame's correction holds still
        self.colour: Pixels = np.empty((0, 0, 3), np.uint8)
        self._frames: deque[_Frame] = deque(maxlen=_FRAMES)
        self._texture: Grey = np.empty((0, 0), np.uint8)
        self._scale = 1.0
        self._step = np.eye(3)

    @property
    def newest(self) -> Grey:
        return self._frames[-1].pyramid[0]

    @property
    def thumbnail(self) -> Grey:
        return self._frames[-1].pyramid[1]

    def last(self, count: int) -> list[Grey]:
        """Up to so many frames, oldest first."""
        return [frame.pyramid[0] for frame in self._frames][-count:]

    def add(self, frame: Pixels) -> None:
        self.colour = resize_long_side(frame, min(max(frame.shape[:2]), _LONG_SIDE))
        pyramid = [cv2.cvtColor(self.colour, cv2.COLOR_BGR2GRAY)]
        for _ in range(_LEVELS - 1):
            pyramid.append(cv2.pyrDown(pyramid[-1]))
        self._scale = self.colour.shape[1] / frame.shape[1]
        before, self._texture = self._texture, _texture(pyramid[1])
        if self._frames:
            was_steady = self._steadiness > 1 - _CUT_STEADINESS and len(self._frames) == _FRAMES
            is_still = not has_changed(self.thumbnail, pyramid[1])
            self._step, self._steadiness = (
                (np.eye(3), 1) if is_still else _camera_motion(before, self._texture)
            )
            if was_steady and self._steadiness < _CUT_STEADINESS:
                self._frames.clear()
            back = np.linalg.inv(self._step)
            for past in self._frames:
                past.from_newest[:] = past.from_newest @ back
        self._frames.append(_Frame(pyramid, np.eye(3)))

    def follow(self, box: Box) -> Box:
        """Where the camera's last movement has put something that stood still."""
        middle = np.array([(box[0] + box[2]) / 2 * self._scale, (box[1] + box[3]) / 2 * self._scale, 1])
        right, down, _ = ((self._step @ middle - middle) / self._scale).tolist()
        return (box[0] + right, box[1] + down, box[2] + right, box[3] + down)

    def is_changing(self, box: Box) -> bool:
        """Whether the box differs from how it was a moment ago, and from how it was before that."""
        left, top, right, bottom = np.maximum(np.array(box) * self._scale + (-1, -1, 2, 2), 0).astype(int)
        now, *earlier = (
            self._frames[max(len(self._frames) - back, 0)].pyramid[0][top:bottom, left:right]
            for back in (1, 3, 6)
        )
        return now.size > 0 and all(has_changed(each, now, _CHANGED_PIXELS // 2) for each in earlier)

    def crops(self, box: Box) -> Crops:
        corners = np.reshape(box, (2, 2)) * self._scale
        reach = np.maximum((corners[1] - corners[0]) * (0.5 + _MARGIN), _SMALLEST_WINDOW / 2)
        limit = np.array(self.newest.shape[::-1])
        start = np.clip(corners.mean(0) - reach, 0, np.maximum(limit - _SMALLEST_WINDOW, 0))
        window = np.maximum(np.minimum(corners.mean(0) + reach, limit) - start, _SMALLEST_WINDOW)
        stride = max(math.sqrt(window.prod()) / _CROP_SIDE, 1)
        level = min(round(math.log2(stride)), _LEVELS - 1)
        width, height = np.maximum(window / stride, 8).astype(int).tolist()
        to_newest = np.array([[stride, 0, start[0]], [0, stride, start[1]], [0, 0, 1]])

        def cut(image: Grey, to_image: NDArray[np.float64]) -> Grey:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(image, to_image[:2], (width, height), None, flags, cv2.BORDER_REPLICATE)

        pixels = [cut(past.pyramid[level], past.from_newest @ to_newest / 2**level) for past in self._frames]
        return Crops(np.array(pixels, np.float32), cut(self.colour, to_newest))


def area_of(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def has_changed(before: Grey, after: Grey, pixels: int = _CHANGED_PIXELS) -> bool:
    """Whether more has changed than noise would change, be it only a distant flame."""
    return int(np.count_nonzero(cv2.absdiff(before, after) > _CHANGED_LEVELS)) >= pixels


def _texture(grey: Grey) -> Grey:
    """The picture without its lighting, so that a fire's glow does not pass for movement."""
    lifted = cv2.convertScaleAbs(grey, alpha=0.9, beta=25)
    return cv2.divide(lifted, cv2.blur(lifted, (15, 15)), scale=110)


def _camera_motion(before: Grey, after: Grey) -> tuple[NDArray[np.float64], float]:
    """The view's shift, turn and zoom, at twice the size of these images, and the share that agrees."""
    motion = np.eye(3)
    points = (_LANDMARKS * before.shape[::-1]).astype(np.float32)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=(16, 16), maxLevel=2, minEigThreshold=5e-4
    )
    points, moved = points[found.ravel() == 1], moved[found.ravel() == 1]
    # A fixed camera keeps some landmarks still even while smoke or a lorry carries off the rest.
    still = np.count_nonzero(np.abs(moved - points).max(1, initial=0) < 0.12)
    if len(points) < _FEWEST_LANDMARKS or still > len(points) / 3:
        return motion, 1
    fit, agrees = cv2.estimateAffinePartial2D(points * 2, moved * 2, ransacReprojThreshold=1.2, maxIters=50)
    agreeing = 0 if fit is None else int(agrees.sum())
    if agreeing >= max(_FEWEST_LANDMARKS, 0.4 * len(points)):
        motion[:2] = fit
    return motion, agreeing / len(points)
