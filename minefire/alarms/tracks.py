"""Follows detections from frame to frame, and measures the signs of burning in each."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from minefire.alarms.history import Box, History
from minefire.alarms.signs import billowing, flicker, lamp_shape, ramp
from minefire.core.boxes import box_iou
from minefire.core.confirmation import SIGNS, Hazard, Sign
from minefire.core.detections import Detection

# Every model has its own scale, so scores count as multiples of its threshold: from half to four times.
FAINTEST, _STRONGEST = 0.5, 4.0
VERIFIER_FAINTEST, _VERIFIER_STRONGEST = 0.01, 0.7
# Signs are averaged over this long. Smoke is slower, and a cloud of dust has often settled by then.
WINDOW_SECONDS: dict[Hazard, float] = {"fire": 3.0, "smoke": 5.0}
# No track is confirmed before it has been seen for this long, so that a flash raises no alarm.
SHORTEST_SECONDS = 1.5

_MOST_TRACKS_PER_LABEL = 5
_TRACKING_IOU, _SAME_OBJECT_IOU, _BESIDE_IOU = 0.15, 0.3, 0.05
_FORGET_SECONDS = 2.5
_MEAN_BOX_SECONDS = 1.5
_FEWEST_FRAMES = 4  # Motion cannot be measured on fewer.


class _Measurement(NamedTuple):
    age: float  # The track's, in seconds
    step: float
    signs: tuple[float, ...]  # In the order of `SIGNS`
    is_verified: bool


@dataclass(eq=False)
class Track:
    """One object, followed over frames."""

    detection: Detection
    mean_box: Box  # A moving average, which a travelling box leaves behind
    age: float = 0
    seen_seconds: float = 0
    unseen_seconds: float = 0
    measurements: deque[_Measurement] = field(default_factory=deque)

    def add(self, detection: Detection, step: float, signs: Mapping[Sign, float], is_verified: bool) -> None:
        self.detection, self.unseen_seconds = detection, 0
        self.seen_seconds += step
        self.measurements.append(
            _Measurement(self.age, step, tuple(map(signs.__getitem__, SIGNS)), is_verified)
        )
        while self.measurements[0].age < self.age - max(WINDOW_SECONDS.values()):
            self.measurements.popleft()

    def mean_signs(self, hazard: Hazard) -> tuple[dict[Sign, float], set[bool]]:
        """Time in which it was not seen counts as 0. Also gives each `is_verified` within the window."""
        window = WINDOW_SECONDS[hazard]
        start = self.measurements[-1].age - window + 1e-3
        ages, steps, signs, verified = zip(
            *(each for each in self.measurements if each.age > start), strict=True
        )
        means = np.minimum(steps, np.subtract(ages, start)) @ np.array(signs) / window
        return dict(zip(SIGNS, means.tolist(), strict=True)), set(verified)


class Tracker:
    """Matches each frame's detections to tracks by overlap."""

    def __init__(self, history: History) -> None:
        self.tracks: list[Track] = []
        self._history = history

    def update(
        self,
        step: float,
        detections: Sequence[Detection],
        thresholds: Mapping[str, float],
        verified: Sequence[Detection] | None,  # The verifier's, if it has answered in time
        haze: float,
    ) -> None:
        """`step` is the time since the last update. `detections` come best first."""
        for track in self.tracks:
            track.detection = track.detection._replace(box=self._history.follow(track.detection.box))
            track.mean_box = self._history.follow(track.mean_box)
            track.age += step
        waiting, seen = self.tracks, list[Track]()
        for detection in detections:
            if sum(track.detection.label == detection.label for track in seen) == _MOST_TRACKS_PER_LABEL:
                continue
            track = _best_match(detection, waiting) or Track(detection, detection.box)
            waiting = [other for other in waiting if other is not track]
            signs = _score_signs(detection, thresholds[detection.label], verified or [])
            signs |= self._motion_signs(detection, _stays(track, detection.box, step), haze)
            # Fog looks like smoke and traffic moves like it. Only smoke does both.
            signs["verified_billowing"] = math.sqrt(signs["verifier"] * signs["billowing"])
            track.add(detection, step, signs, is_verified=verified is not None)
            seen.append(track)
        for track in waiting:
            track.unseen_seconds += step
        self.tracks = seen + [track for track in waiting if track.unseen_seconds < _FORGET_SECONDS]

    def _motion_signs(self, detection: Detection, stays: float, haze: float) -> dict[Sign, float]:
        """Motion counts only in a box that keeps its place, and flicker only in one unlike a lamp."""
        crops = self._history.crops(detection.box)
        signs: dict[Sign, float] = {"lamp_shape": 0, "flicker": 0, "billowing": 0}
        has_past = len(crops.pixels) >= _FEWEST_FRAMES
        if detection.label != "smoke":
            signs["lamp_shape"] = lamp = lamp_shape(crops.pixels[-1])
            signs["flicker"] = has_past and stays * (1 - lamp) * flicker(crops)
        if detection.label != "fire":
            signs["billowing"] = has_past and stays * max(billowing(crops), haze)
        return signs


def _score_signs(detection: Detection, threshold: float, verified: Sequence[Detection]) -> dict[Sign, float]:
    same = beside = 0.0
    for other, overlap in zip(verified, _overlaps(detection, verified), strict=True):
        if other.label == detection.label and overlap > _SAME_OBJECT_IOU:
            same = max(same, other.score)
        elif other.label == "smoke" and overlap > _BESIDE_IOU:
            beside = max(beside, other.score)
    return {
        "detector": _log_ramp(detection.score / threshold, FAINTEST, _STRONGEST),
        "verifier": _log_ramp(same, VERIFIER_FAINTEST, _VERIFIER_STRONGEST),
        "smoke_beside": _log_ramp(beside, VERIFIER_FAINTEST, _VERIFIER_STRONGEST),
    }


def _log_ramp(value: float, low: float, high: float) -> float:
    return ramp(math.log(max(value, low)), math.log(low), math.log(high))


def _stays(track: Track, box: Box, step: float) -> float:
    """1 while a box keeps its place, however it grows, and 0 once it travels. Updates the mean box."""
    mean, now = np.reshape(track.mean_box, (2, 2)), np.reshape(box, (2, 2))
    track.mean_box = tuple((mean + (1 - math.exp(-step / _MEAN_BOX_SECONDS)) * (now - mean)).ravel().tolist())
    # Growth moves one edge, or two in opposite directions. Travel moves both the same way.
    first, second = now - mean
    travel = np.where(first * second > 0, np.minimum(np.abs(first), np.abs(second)), 0)
    return 1 - ramp((travel / np.maximum(now[1] - now[0], 1)).max(), 0.25, 0.6)


def _overlaps(detection: Detection, others: Sequence[Detection]) -> np.ndarray:
    boxes = np.array([other.box for other in others], np.float32).reshape(-1, 4)
    return box_iou(np.array([detection.box], np.float32), boxes)[0]


def _best_match(detection: Detection, tracks: list[Track]) -> Track | None:
    tracks = [track for track in tracks if track.detection.label == detection.label]
    overlaps = _overlaps(detection, [track.detection for track in tracks])
    near = {
        track: overlap for track, overlap in zip(tracks, overlaps, strict=True) if overlap > _TRACKING_IOU
    }
    if detection.label == "smoke":  # It has no outline, so its box jumps about and would split its evidence.
        return max(near, key=lambda track: track.seen_seconds, default=None)
    return max(near, key=near.__getitem__, default=None)
