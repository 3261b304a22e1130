"""Follows detections from frame to frame and weighs the evidence for each."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from minefire.alarms.history import History
from minefire.alarms.signs import billowing, flicker, lamp_shape, ramp
from minefire.core.boxes import box_iou
from minefire.core.detections import Detection

# Scores count as multiples of the bundle's own threshold, since every model has its own scale.
FAINTEST = 0.5
_MOST_TRACKS_PER_LABEL = 5
_FORGET_SECONDS = 2.5
_FLAME_SECONDS = 1.2
_SMOKE_SECONDS = 1.8
_CLEAR_SECONDS = 6.0
_LEAK = 0.2


@dataclass(eq=False)
class Track:
    """Each kind of evidence confirms the track when it reaches 1."""

    detection: Detection
    motion: float = 0
    clarity: float = 0
    unseen_seconds: float = 0

    @property
    def evidence(self) -> float:
        return max(self.motion, self.clarity)


class Tracker:
    def __init__(self, history: History) -> None:
        self.tracks: list[Track] = []
        self._history = history

    def update(
        self, step: float, detections: list[Detection], thresholds: Mapping[str, float], haze: float
    ) -> None:
        """`step` is the time since the last update; `detections` come best first."""
        for track in self.tracks:
            track.detection = track.detection._replace(box=self._history.follow(track.detection.box))
        waiting, seen = self.tracks, list[Track]()
        for detection in detections:
            taken = [track for track in seen if track.detection.label == detection.label]
            if len(taken) == _MOST_TRACKS_PER_LABEL:
                continue
            track = _best_match(detection, waiting) or Track(detection)
            waiting = [other for other in waiting if other is not track]
            self._weigh(track, detection, step, thresholds[detection.label], haze)
            seen.append(track)
        for track in waiting:
            track.unseen_seconds += step
            track.motion = max(track.motion - _LEAK * step / _FLAME_SECONDS, 0)
            track.clarity = max(track.clarity - step / _CLEAR_SECONDS, 0)
        self.tracks = seen + [track for track in waiting if track.unseen_seconds < _FORGET_SECONDS]

    def _weigh(self, track: Track, detection: Detection, step: float, threshold: float, haze: float) -> None:
        crops = self._history.crops(detection.box)
        ratio = detection.score / threshold
        if detection.label == "smoke":
            sign, needed, lamp = max(billowing(crops), haze), _SMOKE_SECONDS, 0.0
        else:
            lamp = lamp_shape(crops.pixels[-1])
            sign, needed = flicker(crops) * (1 - 0.7 * lamp), _FLAME_SECONDS
        strength = 0.5 + ramp(ratio, FAINTEST, 1.5)
        track.motion = min(max(track.motion + step * (sign * strength - _LEAK) / needed, 0), 2)
        clear = ramp(ratio, 1.6, 2) * (1 - lamp)
        track.clarity = min(max(track.clarity + step * (1.5 * clear - 0.5) / _CLEAR_SECONDS, 0), 1.5)
        track.detection, track.unseen_seconds = detection, 0


def _best_match(detection: Detection, tracks: list[Track]) -> Track | None:
    tracks = [track for track in tracks if track.detection.label == detection.label]
    if not tracks:
        return None
    box = np.array([detection.box], np.float32)
    boxes = np.array([track.detection.box for track in tracks], np.float32)
    overlap = box_iou(box, boxes)[0]
    return tracks[overlap.argmax()] if overlap.max() > 0.15 else None
