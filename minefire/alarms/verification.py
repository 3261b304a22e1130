"""Decides when to ask the verifier about a camera's frame, and keeps its latest answer."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple

import cv2
import numpy as np

from minefire.alarms.history import Box, Grey
from minefire.alarms.model import Verify
from minefire.core.detections import Detection
from minefire.core.images import Pixels

INTERVAL_SECONDS = 0.9  # Every fifth frame at 5 fps, whatever the jitter
_IDLE_SECONDS = 4.0  # The interval while neither the verifier nor any sign has found anything
LATE_SECONDS = 2.0
# A candidate has changed once this share of its pixels differ by more grey levels than noise gives.
_CHANGED_SHARE, _CHANGED_LEVELS = 0.02, 8
# Smoke can thicken too faintly to count as change, so even a still candidate is asked about again.
_REFRESH_SECONDS = 30.0


class _Question(NamedTuple):
    seconds: float
    thumbnail: Grey
    answer: Future[list[Detection]]


class Verification:
    """An answer counts from the next frame on, so a node need not wait for it and `replay` gives the same."""

    def __init__(self, verify: Verify | None, size: int | None) -> None:
        self.problem: str | None = None
        self.verify, self._size = verify, size
        self._question: _Question | None = None
        self._detections: list[Detection] = []

    def update(
        self, seconds: float, frame: Pixels, thumbnail: Grey, candidates: Sequence[Box], is_suspicious: bool
    ) -> list[Detection] | None:
        """What the verifier last found. None if there is no verifier, or it is late or broken."""
        if self.verify is None:
            return None
        self._collect(seconds)
        scale = thumbnail.shape[1] / frame.shape[1]
        interval = INTERVAL_SECONDS if is_suspicious or self.problem else _IDLE_SECONDS
        if candidates and self._is_due(seconds, interval, thumbnail, np.array(candidates) * scale):
            self._question = _Question(seconds, thumbnail, self.verify(frame, self._size))
        return None if self.problem else self._detections

    def _collect(self, seconds: float) -> None:
        if self._question is None:
            return
        answer = self._question.answer
        if not answer.done():
            if seconds - self._question.seconds > LATE_SECONDS:
                self.problem = f"it takes over {LATE_SECONDS:g} s to answer"
        elif error := answer.exception():
            self.problem = str(error) or type(error).__name__
        else:
            self.problem, self._detections = None, answer.result()

    def _is_due(self, seconds: float, interval: float, thumbnail: Grey, boxes: np.ndarray) -> bool:
        if self._question is None:
            return True
        waited = abs(seconds - self._question.seconds)
        if waited < interval or not self._question.answer.done():
            return False
        if waited >= _REFRESH_SECONDS or thumbnail.shape != self._question.thumbnail.shape:
            return True
        changed = cv2.absdiff(thumbnail, self._question.thumbnail) > _CHANGED_LEVELS
        parts = (changed[y1 : y2 + 1, x1 : x2 + 1] for x1, y1, x2, y2 in boxes.astype(int))
        return any(np.count_nonzero(part) > _CHANGED_SHARE * part.size for part in parts)
