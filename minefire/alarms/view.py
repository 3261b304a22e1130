"""Notices when a camera no longer shows the scene, and when smoke may be the reason."""

import math
from typing import Literal

import cv2
import numpy as np

from minefire.alarms.freeze import FreezeDetector
from minefire.alarms.history import Grey
from minefire.alarms.signs import ramp

ViewFault = Literal["frozen", "covered", "blinded"]

FAULT_ADVICE: dict[ViewFault, str] = {
    "frozen": "The picture has stopped changing. Restart the camera or its recorder.",
    "covered": "The picture shows no detail. Check the lens and the lighting.",
    "blinded": "The picture is washed out. Check for a light that shines into the lens.",
}

LOST_SECONDS = 4.0
_RECOVERY_PACE = 3
_USUAL_SECONDS = 60.0
_SLOWER_THAN_A_HAND_SECONDS = 1.5

_SIZE = (160, 96)
_TILE = 16


class ViewWatch:
    """After each update, `seeing` is false from the first blank frame, before there is a `fault`.

    `haze` (0 to 1) says how widely the usual detail has faded, and `filled` says that nearly all
    of it has, gradually and with the lights still on.
    """

    def __init__(self) -> None:
        self.fault: ViewFault | None = None
        self.seeing = True
        self.haze = 0.0
        self.filled = False
        self._freeze = FreezeDetector()
        self._usual_detail = np.empty(0, np.float32)
        self._usual_level = 0.0
        self._lost = self._fading = self._faded = 0.0  # Seconds

    def update(self, step: float, grey: Grey) -> ViewFault | None:
        """`step` is the time since the last frame."""
        is_frozen = self._freeze.update(step, grey)
        small: Grey = cv2.resize(cv2.blur(grey, (3, 3)), (2 * _SIZE[0], 2 * _SIZE[1])).astype(np.float32)
        small = cv2.resize(small, _SIZE, interpolation=cv2.INTER_AREA)
        detail, level = _detail(small), float(small.mean())
        if not self._usual_detail.size:
            self._usual_detail, self._usual_level = detail, level

        loss = self._loss(small, detail)
        self._lost = min(max(self._lost + step * (1 if loss else -_RECOVERY_PACE), 0), LOST_SECONDS)
        if self._lost == LOST_SECONDS:
            self.fault = loss or self.fault
        elif self._lost == 0:
            self.fault = "frozen" if is_frozen else None
        self.seeing = not (loss or self.fault)

        self._watch_fading(step, detail, lit=loss != "blinded" and level > max(0.5 * self._usual_level, 25))
        if not loss and not self.filled:
            share = 1 - math.exp(-step / _USUAL_SECONDS)
            self._usual_detail = self._usual_detail + share * (detail - self._usual_detail)
            self._usual_level += share * (level - self._usual_level)
        return self.fault

    def _loss(self, small: Grey, detail: Grey) -> ViewFault | None:
        # A camera prints its clock along the top or the bottom, even with its lens covered.
        lost_middle = detail[1:-1].max() < 1 and np.mean(self._usual_detail[1:-1] > 1) > 0.25
        blank = detail.max() < 1 or lost_middle
        if np.mean(small > 240) > 0.8 or (blank and small.mean() > 220):
            return "blinded"
        return "covered" if blank else None

    def _watch_fading(self, step: float, detail: Grey, lit: bool) -> None:
        detailed = self._usual_detail > 2
        faded = detailed & (detail < 0.4 * self._usual_detail)
        sharpened = (detail > 2) & (self._usual_detail < 0.4 * detail)  # As when the camera turns
        self.haze = lit * ramp(faded.mean() - sharpened.mean(), 0.2, 0.4)
        left = (
            float(np.median(detail[detailed] / self._usual_detail[detailed])) if detailed.mean() > 0.25 else 1
        )
        if left > 0.85:
            self._fading = 0
        elif left > 0.25:
            self._fading += step
        gone = lit and left <= 0.25 and faded.sum() > 0.8 * detailed.sum()
        self._faded = self._faded + step if gone else 0
        self.filled = self._fading >= _SLOWER_THAN_A_HAND_SECONDS and self._faded >= 1


def _detail(small: Grey) -> Grey:
    """Each tile's strongest edge, where 1 is the least that noise and uneven light do not give.

    It is measured against the local brightness, so dimming the lights leaves it much as it was.
    """
    near, wide = cv2.GaussianBlur(small, (5, 5), 1), cv2.blur(small, (7, 7))
    noise = cv2.mean(np.abs(cv2.Sobel(small, cv2.CV_32F, 2, 2, scale=1 / 6)))[0]
    edges = np.abs(near - wide) / (0.5 + 0.012 * wide + 3 * noise)
    return cv2.dilate(edges, np.ones((_TILE, _TILE), np.uint8), anchor=(0, 0))[::_TILE, ::_TILE]
