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


@dataclass(frozen=True, eq=False)
class _Shot:
    seconds: float
    pyramid: list[Grey]
    from_newest: NDArray[np.float64]  # [3, 3], takes a point of the newest shot into this one


@dataclass(frozen=True, eq=False)
class Crops:
    """One part of the scene over time, oldest first."""

    pixels: NDArray[np.float32]  # [frames, height, width]
    ages: NDArray[np.float64]


def working_grey(frame: Pixels) -> Grey:
    small = resize_long_side(frame, min(max(frame.shape[:2]), _LONG_SIDE))
    return cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)


class History:
    def __init__(self) -> None:
        self._shots: deque[_Shot] = deque(maxlen=_FRAMES)
        self._scale = 1.0
        self._step = np.eye(3)

    def add(self, seconds: float, grey: Grey, frame_width: int) -> None:
        pyramid = [grey]
        for _ in range(_LEVELS - 1):
            pyramid.append(cv2.pyrDown(pyramid[-1]))
        self._scale = grey.shape[1] / frame_width
        if self._shots:
            self._step = _camera_motion(self._shots[-1].pyramid[1], pyramid[1])
            back = np.linalg.inv(self._step)
            for shot in self._shots:
                shot.from_newest[:] = shot.from_newest @ back
        self._shots.append(_Shot(seconds, pyramid, np.eye(3)))

    def follow(self, box: Box) -> Box:
        """Where the camera's last movement has put something that stood still."""
        middle = np.array([(box[0] + box[2]) / 2 * self._scale, (box[1] + box[3]) / 2 * self._scale, 1])
        right, down, _ = ((self._step @ middle - middle) / self._scale).tolist()
        return (box[0] + right, box[1] + down, box[2] + right, box[3] + down)

    def crops(self, box: Box) -> Crops:
        newest = self._shots[-1]
        corners = np.reshape(box, (2, 2)) * self._scale
        reach = np.maximum((corners[1] - corners[0]) * (0.5 + _MARGIN), _SMALLEST_WINDOW / 2)
        limit = np.array(newest.pyramid[0].shape[::-1])
        start = np.clip(corners.mean(0) - reach, 0, np.maximum(limit - _SMALLEST_WINDOW, 0))
        window = np.maximum(np.minimum(corners.mean(0) + reach, limit) - start, _SMALLEST_WINDOW)
        stride = max(math.sqrt(window.prod()) / _CROP_SIDE, 1)
        level = min(round(math.log2(stride)), _LEVELS - 1)
        width, height = np.maximum(window / stride, 8).astype(int).tolist()
        to_newest = np.array([[stride, 0, start[0]], [0, stride, start[1]], [0, 0, 1]])
        pixels = [
            cv2.warpAffine(
                shot.pyramid[level],
                (shot.from_newest @ to_newest)[:2] / 2**level,
                (width, height),
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
            for shot in self._shots
        ]
        ages = np.array([newest.seconds - shot.seconds for shot in self._shots])
        return Crops(np.array(pixels, np.float32), ages)


def _camera_motion(before: Grey, after: Grey) -> NDArray[np.float64]:
    """The shift, turn and zoom that most of the view agrees on, at twice the size of these images."""
    motion = np.eye(3)
    points = (_LANDMARKS * before.shape[::-1]).astype(np.float32)
    # Equal exposure first, or a change of light would pass for movement.
    after = cv2.convertScaleAbs(after, alpha=(cv2.mean(before)[0] + 1) / (cv2.mean(after)[0] + 1))
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=(16, 16), maxLevel=2, minEigThreshold=5e-4
    )
    points, moved = points[found.ravel() == 1], moved[found.ravel() == 1]
    # A fixed camera keeps some landmarks still even while smoke or a lorry carries off the rest.
    still = np.count_nonzero(np.abs(moved - points).max(1, initial=0) < 0.1)
    if len(points) < _FEWEST_LANDMARKS or still > len(points) / 3:
        return motion
    fit, agreeing = cv2.estimateAffinePartial2D(points * 2, moved * 2, ransacReprojThreshold=1.2, maxIters=50)
    if fit is not None and agreeing.sum() >= max(_FEWEST_LANDMARKS, 0.4 * len(points)):
        motion[:2] = fit
    return motion
