"""Follows detections from frame to frame and weighs the evidence for each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from minefire.alarms.history import Box, Crops, History
from minefire.alarms.signs import billowing, flicker, lamp_shape, ramp
from minefire.core.boxes import box_iou
from minefire.core.detections import Detection

# Scores count as multiples of the bundle's own threshold, since every model has its own scale.
FAINTEST = 0.5

_MOST_TRACKS_PER_LABEL = 5
_LEAST_OVERLAP = 0.15
_FORGET_SECONDS = 2.5
_HOME_SECONDS = 1.5

_FEWEST_FRAMES = 4
_MOTION_SECONDS = 1.8
_BRIDGED_SECONDS = 0.4
_LEAK = 0.25
_BILLOWING_WEIGHT = 0.85  # More things billow than flicker.
# How much motion counts, by the score. The glow of a moving lamp passes for faint smoke.
_FAINT_SMOKE, _FAINT_FLAME, _STRONG = 0.45, 0.7, 1.4

_CLEAR_SECONDS = 6.0
# How far from the threshold to 1 a score must be to count without motion. Walls score high as smoke.
_CLEAR_FLAME = 0.5
_CLEAR_SMOKE = 0.62


@dataclass(eq=False)
class Track:
    """Evidence of 1 confirms a track. It comes from motion in the box, or from clear scores alone."""

    detection: Detection
    home: Box  # Where it has been lately
    motion: float = 0
    clarity: float = 0
    unseen_seconds: float = 0

    @property
    def evidence(self) -> float:
        return max(self.motion + self.clarity, self.clarity)

    def gain(self, step: float, motion: float, clarity: float) -> None:
        """Adds `step` seconds of each kind of evidence, each at a strength of about 0 to 1."""
        # Motion is measured over past frames too, so it covers those in which the detector missed.
        gained = motion * (step + min(self.unseen_seconds, _BRIDGED_SECONDS)) - _LEAK * step
        # Stillness runs up a debt, so that a passer-by does not confirm the wall behind them.
        self.motion = min(max(self.motion + gained / _MOTION_SECONDS, -1), 2)
        self.clarity = min(max(self.clarity + step * (1.5 * clarity - 0.5) / _CLEAR_SECONDS, 0), 1.5)


class Tracker:
    def __init__(self, history: History) -> None:
        self.tracks: list[Track] = []
        self._history = history

    def update(
        self, step: float, detections: list[Detection], thresholds: Mapping[str, float], haze: float
    ) -> None:
        """`step` is the time since the last update; `detections` come best first."""
        if self._history.is_cut:  # A flash may look like one, so evidence for a fire is kept.
            self.tracks = [track for track in self.tracks if track.evidence > 0]
        for track in self.tracks:
            track.detection = track.detection._replace(box=self._history.follow(track.detection.box))
            track.home = self._history.follow(track.home)
        waiting, seen = self.tracks, list[Track]()
        for detection in detections:
            taken = [track for track in seen if track.detection.label == detection.label]
            if len(taken) == _MOST_TRACKS_PER_LABEL:
                continue
            track = _best_match(detection, waiting) or Track(detection, detection.box)
            waiting = [other for other in waiting if other is not track]
            self._weigh(track, detection, step, thresholds[detection.label], haze)
            seen.append(track)
        for track in waiting:
            track.unseen_seconds += step
            track.gain(step, 0, 0)
        self.tracks = seen + [track for track in waiting if track.unseen_seconds < _FORGET_SECONDS]

    def _weigh(self, track: Track, detection: Detection, step: float, threshold: float, haze: float) -> None:
        crops, is_smoke = self._history.crops(detection.box), detection.label == "smoke"
        lamp = 0.0 if is_smoke else lamp_shape(crops.pixels[-1])
        unsteady = 1 - ramp(self._history.steadiness, 0.4, 0.8)
        trust = _staying(track, detection.box, step) * (1 - 0.7 * lamp) * (1 - 0.5 * unsteady)
        least = _FAINT_SMOKE if is_smoke else _FAINT_FLAME
        strength = least + (_STRONG - least) * ramp(detection.score / threshold, FAINTEST, 2)

        certainty = (detection.score - threshold) / max(1 - threshold, 0.01)
        bar = (_CLEAR_SMOKE if is_smoke else _CLEAR_FLAME) - 0.1 * unsteady
        clear = ramp(certainty, bar - 0.05, bar + 0.1) * (1 - lamp)
        if len(crops.pixels) >= _FEWEST_FRAMES:
            track.gain(step, _sign(detection.label, crops, haze) * trust * strength, clear)
        track.detection, track.unseen_seconds = detection, 0


def _sign(label: str, crops: Crops, haze: float) -> float:
    """A class that is named neither fire nor smoke may show the signs of either."""
    flame = 0 if label == "smoke" else flicker(crops)
    smoke = 0 if label == "fire" else _BILLOWING_WEIGHT * max(billowing(crops), haze)
    return max(flame, smoke)


def _staying(track: Track, box: Box, step: float) -> float:
    """1 while a box keeps its place, however it grows, and 0 once it has left its home behind."""
    home, now = np.reshape(track.home, (2, 2)), np.reshape(box, (2, 2))
    track.home = tuple((home + (1 - math.exp(-step / _HOME_SECONDS)) * (now - home)).ravel().tolist())
    # Growth moves one edge, or two in opposite directions. Travel moves both the same way.
    first, second = now - home
    travel = np.where(first * second > 0, np.minimum(np.abs(first), np.abs(second)), 0)
    return 1 - ramp((travel / np.maximum(now[1] - now[0], 1)).max(), 0.25, 0.6)


def _best_match(detection: Detection, tracks: list[Track]) -> Track | None:
    tracks = [track for track in tracks if track.detection.label == detection.label]
    if not tracks:
        return None
    box = np.array([detection.box], np.float32)
    boxes = np.array([track.detection.box for track in tracks], np.float32)
    overlap = box_iou(box, boxes)[0]
    return tracks[overlap.argmax()] if overlap.max() > _LEAST_OVERLAP else None
