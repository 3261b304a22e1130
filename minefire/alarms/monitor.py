"""One camera's alarms: frames and detections in, starts and ends of alarms out."""

from collections.abc import Iterable, Mapping

from minefire.alarms.active import ActiveAlarms, Alarm, AlarmChange, Sighting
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


class AlarmMonitor:
    """Turns one camera's frames into alarms. Times are seconds on any one clock. Not thread-safe."""

    def __init__(self, settings: AlarmSettings, thresholds: Mapping[str, float]) -> None:
        self.visible: list[Detection] = []
        self.muted_until: float | None = None
        self._settings = settings
        self._masks = Masks(settings.masks)
        self._alarms = ActiveAlarms(settings.clear_seconds)
        self._watched = 0.0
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
        return self._alarms.alarms

    @property
    def fault(self) -> ViewFault | None:
        return self._view.fault

    def configure(self, settings: AlarmSettings) -> None:
        """Alarms, evidence and the state of the view carry on."""
        if settings != self._settings:
            self._settings, self._masks = settings, Masks(settings.masks)
            self._alarms.clear_seconds = settings.clear_seconds
            self.set_thresholds(self._model_thresholds)

    def set_thresholds(self, thresholds: Mapping[str, float]) -> None:
        self._model_thresholds = thresholds
        factor = _SENSITIVITIES[self._settings.sensitivity][0]
        self._thresholds = {label: factor * max(score, 0.02) for label, score in thresholds.items()}

    def acknowledge(self, alarm_id: int) -> None:
        """Records that someone has seen the alarm at its present size. It stays on until its cause goes."""
        self._alarms.acknowledge(alarm_id)

    def resume(self, label: str, box: Box) -> int:
        """Takes up an alarm that was on before a restart, and returns its id."""
        return self._alarms.resume(label, box, self._watched)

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
        if self._view.seeing:
            self._watched += step
        sightings = self._sightings((0, 0, width, height))
        if self.muted_until is not None:
            return self._alarms.end_all(seconds)
        self._alarms.follow(self._history.follow)
        return self._alarms.update(seconds, self._watched, sightings, max(width, height))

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

    def _sightings(self, whole_view: Box) -> list[Sighting]:
        """Strongest first."""
        sightings = []
        if self._view.fault in ("covered", "blinded"):  # Perhaps by the very thing under suspicion
            sightings += [
                Sighting(suspect, f"The camera was {self._view.fault} while {suspect.label} was suspected.")
                for when, suspect in self._suspects.values()
                if when > self._watched - _SUSPICION_SECONDS
            ]
        for track in sorted(self._tracker.tracks, key=lambda track: -track.evidence):
            if not track.unseen_seconds and track.evidence >= _KEEPS_ALARM:
                reason = f"The detector keeps finding {track.detection.label} here."
                sightings.append(Sighting(track.detection, reason if track.evidence >= 1 else None))
                if track.evidence >= _SUSPICIOUS:
                    self._suspects[track.detection.label] = (self._watched, track.detection)
        if self._view.filled:
            reason = "Nearly all detail has faded from the view, with the lights still on."
            sightings.append(Sighting(Detection("smoke", 0.0, whole_view), reason))
        return sightings
