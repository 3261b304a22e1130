"""A camera's alarms as people see them: events that outlast a restart, and mutes that expire."""

import math
import threading

from minefire.alarms.monitor import AlarmMonitor
from minefire.alarms.settings import AlarmSettings
from minefire.alarms.view import ViewFault
from minefire.core.detections import Detection, Detections
from minefire.core.images import Pixels
from minefire.edge.events.event import Record
from minefire.edge.events.journal import Journal
from minefire.edge.status import AlarmStatus
from minefire.edge.updates.model import Model

MAX_MUTE_MINUTES = 8 * 60
# After a restart, an open alarm stands until the camera has been watched for this long without it.
RECONFIRM_SECONDS = 30
_LONGEST_STEP_SECONDS = 1.0


class CameraAlarms:
    """Safe to call from any thread. `seconds` is the monotonic clock."""

    def __init__(self, camera: str, settings: AlarmSettings, journal: Journal) -> None:
        self._camera, self._settings, self._journal = camera, settings, journal
        self._lock = threading.Lock()
        self._monitor: AlarmMonitor | None = None
        self._model_hash: str | None = None
        self._open = {
            str(record.event.label): record
            for record in journal.still_open("alarm_started")
            if record.event.camera == camera
        }
        self._reconfirm_left = dict.fromkeys(self._open, float(RECONFIRM_SECONDS))
        self._last_update: float | None = None
        self._mute: tuple[Record, float] | None = None
        self.visible: list[Detection] = []
        self.view_fault: ViewFault | None = None

    def min_score(self, model: Model) -> float:
        with self._lock:
            return self._monitor_for(model).min_score

    def update(self, seconds: float, frame: Pixels, detections: Detections, model: Model) -> list[Record]:
        """Returns the alarms that this frame starts."""
        with self._lock:
            monitor = self._monitor_for(model)
            monitor.mute(self._mute[1] if self._mute else None)
            monitor.update(seconds, frame, detections)
            self.visible, self.view_fault = list(monitor.visible), monitor.fault
            active = {} if self._mute else {alarm.label: alarm for alarm in monitor.active}
            watched = 0 if monitor.fault or self._last_update is None else seconds - self._last_update
            self._last_update = seconds
            self._reconfirm_left = {
                label: left - min(watched, _LONGEST_STEP_SECONDS)
                for label, left in self._reconfirm_left.items()
                if left > 0 and label not in active
            }
            for label in self._open.keys() - active.keys() - self._reconfirm_left.keys():
                self._journal.end(self._open.pop(label), f"The {label} alarm ended")
            started = [
                Detection(label, active[label].score, active[label].box)
                for label in active.keys() - self._open.keys()
            ]
            return [self._start(found, model) for found in sorted(started)]

    def mute(self, seconds: float, minutes: float) -> None:
        """Ends the alarms at once, also on a camera that is lost. Zero minutes lifts a mute."""
        with self._lock:
            if self._mute:
                self._journal.end(self._mute[0], "Mute replaced" if minutes else "Mute lifted")
                self._mute = None
            if minutes:
                record = self._journal.add("muted", f"Muted for {minutes:g} min", camera=self._camera)
                self._mute, self._reconfirm_left = (record, seconds + minutes * 60), {}
                for label in list(self._open):
                    self._journal.end(self._open.pop(label), f"The {label} alarm was ended by a mute")

    def expire_mute(self, seconds: float) -> int:
        """Returns the seconds of mute that are left."""
        with self._lock:
            if self._mute and seconds >= self._mute[1]:
                self._journal.end(self._mute[0], "Mute expired")
                self._mute = None
            return math.ceil(self._mute[1] - seconds) if self._mute else 0

    def status(self) -> list[AlarmStatus]:
        with self._lock:
            return [
                AlarmStatus(
                    id=record.event.id,
                    label=label,
                    acknowledged=record.acknowledged,
                    marked_false=record.verdict == "false",
                )
                for label, record in self._open.items()
            ]

    def _start(self, found: Detection, model: Model) -> Record:
        others = [seen for seen in self.visible if seen.box != found.box]
        self._open[found.label] = self._journal.add(
            "alarm_started",
            f"{found.label.capitalize()} alarm",
            camera=self._camera,
            label=found.label,
            model=model.name,
            score=round(found.score, 3),
            detections=[_rounded(detection) for detection in (found, *others[:19])],
        )
        return self._open[found.label]

    def _monitor_for(self, model: Model) -> AlarmMonitor:
        """One monitor outlives every swap, so evidence that is building up is kept."""
        thresholds = model.detector.manifest.alarm_thresholds
        if self._monitor is None:
            self._monitor = AlarmMonitor(self._settings, thresholds)
        elif model.bundle_hash != self._model_hash:
            self._monitor.set_thresholds(thresholds)
        self._model_hash = model.bundle_hash
        return self._monitor


def _rounded(detection: Detection) -> Detection:
    x1, y1, x2, y2 = (round(edge, 1) for edge in detection.box)
    return Detection(detection.label, round(detection.score, 3), (x1, y1, x2, y2))
