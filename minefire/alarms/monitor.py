"""One camera's alarms: frames and detections in, starts and ends of alarms out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from minefire.alarms.history import Box, History
from minefire.alarms.masks import Masks
from minefire.alarms.settings import AlarmSettings
from minefire.alarms.tracks import FAINTEST, Tracker
from minefire.alarms.view import ViewFault, ViewWatch
from minefire.core.detections import Detection
from minefire.core.images import Pixels

# The factor on the bundle's thresholds, and how fast evidence builds up.
_SENSITIVITIES = {"low": (1.25, 0.6), "normal": (1.0, 1.0), "high": (0.8, 1.4)}
# Frames closer together than this add nothing, so the verdict is the same at any higher frame rate.
_SHORTEST_STEP = 0.14
_LONGEST_STEP = 1.0
_GAP_SECONDS = 5.0
# Evidence of 1 raises an alarm. Less keeps it on, or raises it if the view is lost soon after.
_KEEPS_ALARM = 0.2
_SUSPICIOUS = 0.6
_SUSPICION_SECONDS = 5.0


@dataclass(frozen=True)
class Alarm:
    label: str
    score: float
    box: Box
    acknowledged: bool = False


@dataclass(frozen=True)
class AlarmChange:
    started: bool
    label: str
    seconds: float
    score: float
    box: Box


class AlarmMonitor:
    """Keeps at most one alarm for each label. Times are seconds on any one clock. Not thread-safe."""

    def __init__(self, settings: AlarmSettings, thresholds: Mapping[str, float]) -> None:
        self.visible: list[Detection] = []
        self.muted_until: float | None = None
        self._settings = settings
        self._masks = Masks(settings.masks)
        self._alarms: dict[str, Alarm] = {}
        # Time passes here only while the camera sees: a blind one cannot say that a fire is out.
        self._watched = 0.0
        self._signs: dict[str, tuple[float, Detection]] = {}
        self._suspects: dict[str, tuple[float, Detection]] = {}
        self._view = ViewWatch()
        self._last: tuple[float, tuple[int, ...]] | None = None
        self._forget_motion()
        self.set_thresholds(thresholds)

    @property
    def min_score(self) -> float:
        """What to ask the detector for. Motion can confirm a box that is too faint to report by itself."""
        return FAINTEST * min(self._thresholds.values())

    @property
    def active(self) -> list[Alarm]:
        return list(self._alarms.values())

    @property
    def fault(self) -> ViewFault | None:
        return self._view.fault

    def set_thresholds(self, thresholds: Mapping[str, float]) -> None:
        factor = _SENSITIVITIES[self._settings.sensitivity][0]
        self._thresholds = {label: factor * max(score, 0.02) for label, score in thresholds.items()}

    def acknowledge(self, label: str | None = None) -> None:
        """Records that someone has seen the alarm, or all of them. It stays on until its cause has gone."""
        for alarm in self.active:
            if label in (None, alarm.label):
                self._alarms[alarm.label] = replace(alarm, acknowledged=True)

    def mute(self, until: float | None) -> None:
        """Evidence still builds up, so a fire that outlasts the mute alarms at once."""
        self.muted_until = until

    def update(self, seconds: float, frame: Pixels, detections: Iterable[Detection]) -> list[AlarmChange]:
        if self.muted_until is not None and seconds >= self.muted_until:
            self.muted_until = None
        step = self._advance(seconds, frame.shape)
        if step is None:
            return []
        height, width = frame.shape[:2]
        candidates = [
            found
            for found in detections
            if found.score >= FAINTEST * self._thresholds.get(found.label, float("inf"))
            and not self._masks.hide(found.box, width, height)
        ]
        self._history.add(frame)
        self._view.update(step, self._history.newest)
        pace = _SENSITIVITIES[self._settings.sensitivity][1]
        self._tracker.update(step * pace, candidates, self._thresholds, self._view.haze)
        self.visible = [
            track.detection
            for track in self._tracker.tracks
            if not track.unseen_seconds
            and (track.evidence >= 1 or track.detection.score >= self._thresholds[track.detection.label])
        ]
        return self._decide(seconds, self._confirmed(step, (0, 0, width, height)))

    def _advance(self, seconds: float, shape: tuple[int, ...]) -> float | None:
        """The time that this frame stands for, or None if it comes too soon after the last."""
        before, shape_before = self._last or (seconds, shape)
        step = seconds - before
        if self._last and 0 <= step < _SHORTEST_STEP:
            return None
        if shape != shape_before or not 0 <= step <= _GAP_SECONDS:
            self._forget_motion()
        self._last = (seconds, shape)
        return min(max(step, 0), _LONGEST_STEP)

    def _forget_motion(self) -> None:
        self._history = History()
        self._tracker = Tracker(self._history)

    def _confirmed(self, step: float, whole_view: Box) -> dict[str, Detection]:
        if self._view.seeing:
            self._watched += step
        found = [
            (track.evidence, track.detection) for track in self._tracker.tracks if not track.unseen_seconds
        ]
        if self._view.filled:
            found.append((1, Detection("smoke", 0.0, whole_view)))
        confirmed = {}
        if self._view.fault in ("covered", "blinded"):  # Perhaps by the very thing under suspicion
            since = self._watched - _SUSPICION_SECONDS
            confirmed = {label: suspect for label, (when, suspect) in self._suspects.items() if when > since}
        for evidence, detection in sorted(found):
            if evidence >= _KEEPS_ALARM:
                self._signs[detection.label] = (self._watched, detection)
            if evidence >= _SUSPICIOUS:
                self._suspects[detection.label] = (self._watched, detection)
            if evidence >= 1:
                confirmed[detection.label] = detection
        return confirmed

    def _decide(self, seconds: float, confirmed: dict[str, Detection]) -> list[AlarmChange]:
        muted, changes = self.muted_until is not None, []
        for alarm in self.active:
            when, sign = self._signs[alarm.label]
            if muted or (
                self._watched - when >= self._settings.clear_seconds and alarm.label not in confirmed
            ):
                del self._alarms[alarm.label]
                changes.append(AlarmChange(False, alarm.label, seconds, alarm.score, alarm.box))
            else:
                self._alarms[alarm.label] = replace(alarm, score=sign.score, box=sign.box)
        for label, score, box in confirmed.values():
            if not muted and label not in self._alarms:
                self._alarms[label] = Alarm(label, score, box)
                changes.append(AlarmChange(True, label, seconds, score, box))
        return changes
