"""One camera's alarms: frames in, starts and ends of alarms out."""

from collections.abc import Iterable, Mapping

from minefire.alarms.active import ActiveAlarms, Alarm, AlarmChange, Sighting
from minefire.alarms.confirmation import DEFAULT_CONFIRMATION, judge
from minefire.alarms.history import Box
from minefire.alarms.masks import Masks
from minefire.alarms.model import AlarmModel, Detect, Verify
from minefire.alarms.regions import CloseLook
from minefire.alarms.settings import AlarmSettings
from minefire.alarms.tracks import SHORTEST_SECONDS, Track, Tracker
from minefire.alarms.view import ViewFault, ViewWatch
from minefire.core.confirmation import Confirmation
from minefire.core.detections import Detection
from minefire.core.images import Pixels

# The factor on the detector's thresholds, and on the evidence and the time that an alarm needs
_SENSITIVITIES = {"low": 1.25, "normal": 1.0, "high": 0.8}
# Frames closer together than this add nothing, so the verdict is the same at any higher frame rate.
_SHORTEST_STEP = 0.14
_LONGEST_STEP = 1.0
_GAP_SECONDS = 5.0
# Evidence of 1 raises an alarm. Less keeps it on, or raises it if the view is lost soon after.
_KEEPS_ALARM = 0.5
_SUSPICIOUS = 0.75
_SUSPICION_SECONDS = 5.0


class AlarmMonitor:
    """Turns one camera's frames into alarms. Times are seconds on any one clock. Not thread-safe."""

    def __init__(
        self,
        settings: AlarmSettings,
        thresholds: Mapping[str, float],
        confirmation: Confirmation | None = None,
        verify: Verify | None = None,
        detect: Detect | None = None,
    ) -> None:
        self.visible: list[Detection] = []
        self.tracks: list[Track] = []  # Those that the last frame showed
        self.evidence = 0.0  # The most for any track that is old enough to alarm
        self.muted_until: float | None = None
        self.is_hurried = False  # Set while the node is overloaded, so that the whole frame keeps its rate
        self._settings = settings
        self._alarms = ActiveAlarms(settings.clear_seconds)
        self._watched = 0.0
        self._suspects: dict[str, tuple[float, Detection]] = {}
        self._view = ViewWatch()
        self._last: tuple[float, tuple[int, ...]] | None = None
        self._forget_motion()
        self.set_model(thresholds, confirmation, verify, detect)

    @property
    def active(self) -> list[Alarm]:
        return self._alarms.alarms

    @property
    def fault(self) -> ViewFault | None:
        return self._view.fault

    @property
    def verifier_problem(self) -> str | None:
        trackers = (self._whole, *(region.tracker for region in self._close.regions))
        return next(filter(None, (tracker.verification.problem for tracker in trackers)), None)

    def configure(self, settings: AlarmSettings) -> None:
        """Takes new settings, and keeps the alarms and the evidence."""
        if settings != self._settings:
            self._settings, self._alarms.clear_seconds, model = settings, settings.clear_seconds, self._model
            self.set_model(self._bundle_thresholds, model.confirmation, model.verifier, model.detector)

    def set_model(
        self,
        thresholds: Mapping[str, float],
        confirmation: Confirmation | None = None,
        verify: Verify | None = None,
        detect: Detect | None = None,
    ) -> None:
        """Takes another bundle's parts, and keeps the alarms and the evidence."""
        self._bundle_thresholds, self._factor = thresholds, _SENSITIVITIES[self._settings.sensitivity]
        scaled = {label: self._factor * max(score, 0.02) for label, score in thresholds.items()}
        masks = Masks(self._settings.masks)
        self._model = AlarmModel(scaled, confirmation or DEFAULT_CONFIRMATION, masks, detect, verify)

    def acknowledge(self, alarm_id: int) -> None:
        """Records that someone has seen the alarm at its present size. It stays on until its cause goes."""
        self._alarms.acknowledge(alarm_id)

    def resume(self, label: str, box: Box) -> int:
        """Takes up an alarm that was on before a restart, and returns its id."""
        return self._alarms.resume(label, box, self._watched)

    def mute(self, until: float | None) -> None:
        """Evidence still builds up, so a fire that outlasts the mute alarms at once."""
        self.muted_until = until

    def update(
        self, seconds: float, frame: Pixels, detections: Iterable[Detection] | None = None
    ) -> list[AlarmChange]:
        """`detections`, best first, take the place of the detector's on the whole frame."""
        if self.muted_until is not None and seconds >= self.muted_until:
            self.muted_until = None
        step = self._advance(seconds, frame.shape)
        if step is None:
            return []
        (height, width), whole, model = frame.shape[:2], self._whole, self._model
        whole.history.add(frame)
        self._view.update(step, whole.history.newest)
        found = whole.detect(seconds, frame, model) if detections is None else detections
        if self._view.seeing:
            self._watched += step
        candidates = [each for each in found if model.is_candidate(each, frame)]
        whole.update(seconds, step, frame, candidates, model, self._view.haze)
        if model.detector:
            self._close.update(seconds, step, frame, whole, self._settings, model, self.is_hurried)
        self.tracks = [*whole.seen, *(track for region in self._close.regions for track in region.tracks)]

        sightings = self._sightings((0, 0, width, height))
        confirmed = [sighting.detection for sighting in sightings if sighting.reason]
        self.visible = [
            each
            for track in self.tracks
            if (each := track.detection) in confirmed
            or (each.score >= model.thresholds[each.label] and not track.is_close)
        ]
        if self.muted_until is not None:
            return self._alarms.end_all(seconds)
        self._alarms.follow(whole.history.follow)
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
        self._whole, self._close = Tracker(), CloseLook()

    def _sightings(self, whole_view: Box) -> list[Sighting]:
        """Strongest first."""
        sightings, self.evidence = [], 0.0
        if self._view.fault in ("covered", "blinded"):  # Perhaps by the very thing under suspicion
            sightings += [
                Sighting(suspect, f"The camera was {self._view.fault} while {suspect.label} was suspected.")
                for when, suspect in self._suspects.values()
                if when > self._watched - _SUSPICION_SECONDS
            ]
        judged = [(judge(track, self._model.confirmation), track) for track in self.tracks]
        for verdict, track in sorted(judged, key=lambda pair: -pair[0].evidence):
            evidence, detection = verdict.evidence / self._factor, track.detection
            if is_old_enough := track.seen_seconds >= SHORTEST_SECONDS * self._factor:
                self.evidence = max(self.evidence, evidence)
            if evidence >= _KEEPS_ALARM:
                is_confirmed = is_old_enough and evidence >= 1
                sightings.append(
                    Sighting(detection, verdict.reason(detection.label) if is_confirmed else None)
                )
            if evidence >= _SUSPICIOUS:
                self._suspects[detection.label] = (self._watched, detection)
        if self._view.filled:
            reason = "Nearly all detail has faded from the view, with the lights still on."
            sightings.append(Sighting(Detection("smoke", 0.0, whole_view), reason))
        return sightings
