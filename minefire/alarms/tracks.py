"""Follows detections from frame to frame, and measures the signs of burning in each."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from minefire.alarms.history import Box, Grey, History, has_changed
from minefire.alarms.model import FAINTEST, AlarmModel
from minefire.alarms.signs import billowing, flicker, lamp_shape, ramp, shape_change
from minefire.alarms.verification import Verification
from minefire.core.boxes import box_iou
from minefire.core.confirmation import SIGNS, Hazard, Sign
from minefire.core.detections import Detection
from minefire.core.images import Pixels

# Every model has its own scale, so scores count as multiples of its threshold: from half to four times.
_STRONGEST = 4.0
VERIFIER_FAINTEST, _VERIFIER_STRONGEST = 0.01, 0.7
# Signs are averaged over this long. Smoke is slower, and a cloud of dust has often settled by then.
WINDOW_SECONDS: dict[Hazard, float] = {"fire": 3.0, "smoke": 5.0}
# No track is confirmed before it has been seen for this long, so that a flash raises no alarm.
SHORTEST_SECONDS = 1.5

_MOST_TRACKS_PER_LABEL = 5
_TRACKING_IOU, _SAME_OBJECT_IOU, _BESIDE_IOU = 0.15, 0.3, 0.05
_FORGET_SECONDS = 2.5
_MEAN_BOX_SECONDS = 1.5
# The detector is run this often on a picture that does not change, and at most this often on a crop.
_STILL_SECONDS, _CROP_SECONDS = 1.0, 0.3
_USUAL_BILLOWING = 0.5  # People and traffic often give this much.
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
    is_close: bool = False  # Seen in a close look, and not in the whole frame
    measurements: deque[_Measurement] = field(default_factory=deque)

    def add(self, detection: Detection, step: float, signs: Mapping[Sign, float], is_verified: bool) -> None:
        self.detection, self.unseen_seconds = detection, 0
        self.seen_seconds += step
        self.measurements.append(
            _Measurement(self.age, step, tuple(map(signs.__getitem__, SIGNS)), is_verified)
        )
        while self.measurements[0].age < self.age - max(WINDOW_SECONDS.values()):
            self.measurements.popleft()

    def is_suspicious(self, detection: Detection, motion: Mapping[Sign, float], model: AlarmModel) -> bool:
        """Whether anything, in this detection or in the verifier's last answer, speaks for a fire."""
        verifier = self.measurements[-1].signs[SIGNS.index("verifier")] if self.measurements else 0
        is_clear_flame = detection.label != "smoke" and detection.score >= model.thresholds[detection.label]
        return is_clear_flame or max(verifier, motion["flicker"], motion["billowing"] - _USUAL_BILLOWING) > 0

    def mean_signs(self, hazard: Hazard) -> tuple[dict[Sign, float], set[bool]]:
        """Time in which it was not seen counts as 0. Also gives each `is_verified` within the window."""
        window = WINDOW_SECONDS[hazard]
        start = self.measurements[-1].age - window + 1e-3
        ages, steps, signs, verified = zip(
            *(each for each in self.measurements if each.age > start), strict=True
        )
        means = np.minimum(steps, np.subtract(ages, start)) @ np.array(signs) / window
        return dict(zip(SIGNS, means.tolist(), strict=True)), set(verified)


class _Detected(NamedTuple):
    seconds: float
    thumbnail: Grey
    model: AlarmModel
    detections: list[Detection]


class Tracker:
    """Follows what is found in the whole frame, or in a crop of `size` pixels. Feed its `history` first."""

    def __init__(self, size: int | None = None) -> None:
        self.tracks: list[Track] = []
        self.history, self.verification = History(), Verification(None, size)
        self._size = size
        self._detected: _Detected | None = None

    @property
    def seen(self) -> list[Track]:
        """Those that the last frame showed."""
        return [track for track in self.tracks if not track.unseen_seconds]

    def detect(self, seconds: float, image: Pixels, model: AlarmModel) -> list[Detection]:
        """The last answer stands while the picture does not change, and in a crop for one more frame."""
        last, thumbnail = self._detected, self.history.thumbnail
        if last and last.model is model:
            age = seconds - last.seconds
            if self._size and age < _CROP_SECONDS:
                return last.detections
            if age < _STILL_SECONDS and not has_changed(last.thumbnail, thumbnail):
                return last.detections
        self._detected = _Detected(seconds, thumbnail, model, model.detect(image, self._size))
        return self._detected.detections

    def update(
        self,
        seconds: float,
        step: float,
        image: Pixels,
        detections: Sequence[Detection],
        model: AlarmModel,
        haze: float,
    ) -> None:
        """Matches `detections`, best first, to tracks by overlap. `step` is the time since the last."""
        if self.verification.verify is not model.verifier:
            self.verification = Verification(model.verifier, self._size)
        for track in self.tracks:
            track.detection = track.detection._replace(box=self.history.follow(track.detection.box))
            track.mean_box = self.history.follow(track.mean_box)
            track.age += step
        waiting, seen = self.tracks, dict[Track, tuple[Detection, dict[Sign, float]]]()
        for detection in detections:
            if sum(track.detection.label == detection.label for track in seen) < _MOST_TRACKS_PER_LABEL:
                track = _best_match(detection, waiting) or Track(
                    detection, detection.box, is_close=bool(self._size)
                )
                waiting = [other for other in waiting if other is not track]
                seen[track] = (
                    detection,
                    self._motion_signs(detection, _stays(track, detection.box, step), haze),
                )
        # In a crop nothing is confirmed without motion, so a still box is not worth a question.
        asked = [
            detection.box
            for detection, motion in seen.values()
            if not self._size or motion["flicker"] or motion["billowing"]
        ]
        is_suspicious = any(
            track.is_suspicious(detection, motion, model) for track, (detection, motion) in seen.items()
        )
        verified = self.verification.update(seconds, image, self.history.thumbnail, asked, is_suspicious)
        for track, (detection, motion) in seen.items():
            signs = motion | _score_signs(detection, model.thresholds[detection.label], verified or [])
            if track.is_close:  # Sparks change their shape too, and a distant lamp can fool either model.
                signs["flicker"] *= (
                    signs["detector"] * (1 - signs["lamp_shape"]) if verified is None else signs["verifier"]
                )
            # Fog looks like smoke and traffic moves like it. Only smoke does both.
            signs["verified_billowing"] = math.sqrt(signs["verifier"] * signs["billowing"])
            track.add(detection, step, signs, is_verified=verified is not None)
        for track in waiting:
            track.unseen_seconds += step
        self.tracks = [*seen, *(track for track in waiting if track.unseen_seconds < _FORGET_SECONDS)]

    def _motion_signs(self, detection: Detection, stays: float, haze: float) -> dict[Sign, float]:
        """Motion counts only in a box that keeps its place, and flicker only in one unlike a lamp."""
        crops = self.history.crops(detection.box)
        signs: dict[Sign, float] = {"lamp_shape": 0, "flicker": 0, "billowing": 0}
        has_past = len(crops.pixels) >= _FEWEST_FRAMES
        if detection.label != "smoke":
            signs["lamp_shape"] = lamp = lamp_shape(crops.pixels[-1])
            signs["flicker"] = has_past and stays * (
                shape_change(crops) if self._size else (1 - lamp) * flicker(crops)
            )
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
        "detector": score_sign(detection.score, threshold),
        "verifier": _log_ramp(same, VERIFIER_FAINTEST, _VERIFIER_STRONGEST),
        "smoke_beside": _log_ramp(beside, VERIFIER_FAINTEST, _VERIFIER_STRONGEST),
    }


def score_sign(score: float, threshold: float) -> float:
    return _log_ramp(score / threshold, FAINTEST, _STRONGEST)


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
