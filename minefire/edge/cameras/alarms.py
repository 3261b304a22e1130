"""A camera's alarms as people see them: events that outlast a restart, and mutes that expire."""

import math
import threading
from datetime import UTC, datetime, timedelta

from minefire.alarms.active import Alarm
from minefire.alarms.history import area_of
from minefire.alarms.monitor import AlarmMonitor
from minefire.alarms.settings import AlarmSettings, Polygon
from minefire.alarms.view import ViewFault
from minefire.core.detections import Detection
from minefire.core.images import Pixels
from minefire.edge.events.event import Record
from minefire.edge.events.journal import Journal
from minefire.edge.status import AlarmStatus, MuteStatus
from minefire.edge.updates.model import Model

MAX_MUTE_MINUTES = 8 * 60
_VERIFIER_WARNING_SECONDS = 60  # It outlasts the problem, so that a verifier that is often late warns once.
_MAX_OTHER_BOXES = 19


class CameraAlarms:
    """Gives each of the monitor's alarms a record. Thread-safe. `seconds` is the monotonic clock."""

    def __init__(self, camera: str, settings: AlarmSettings, journal: Journal) -> None:
        self._camera, self._journal = camera, journal
        self._lock = threading.Lock()
        self._monitor: AlarmMonitor | None = None
        self._model_hash: str | None = None
        # By the monitor's ids. Until there is a model, and so a monitor, the keys are placeholders.
        self._active = dict(
            enumerate(
                record for record in journal.still_open("alarm_started") if record.event.camera == camera
            )
        )
        self._mute: tuple[Record, float] | None = None
        self._is_closed = False
        self.settings = settings  # With the drawn masks
        self.drawn_masks: tuple[Polygon, ...] = ()
        self.visible: list[Detection] = []
        self.view_fault: ViewFault | None = None
        self._verifier_problem: tuple[float, str] | None = None  # The latest, and when

    def configure(self, settings: AlarmSettings, drawn_masks: tuple[Polygon, ...]) -> None:
        """Applies from the next frame. Alarms and a mute carry on."""
        with self._lock:
            self.drawn_masks = drawn_masks
            self.settings = settings.model_copy(update={"masks": settings.masks + drawn_masks})

    def update(self, seconds: float, frame: Pixels, model: Model, is_hurried: bool = False) -> list[Record]:
        """Returns the alarms that this frame starts. Only the camera's own thread calls it."""
        with self._lock:
            monitor = self._monitor_for(model)
            monitor.configure(self.settings)
            monitor.is_hurried = is_hurried
            monitor.mute(self._mute[1] if self._mute else None)
            for alarm in monitor.active:
                if (record := self._active.get(alarm.id)) and record.acknowledged and not alarm.acknowledged:
                    monitor.acknowledge(alarm.id)
                    if not record.acknowledged_box:
                        self._journal.set_acknowledged_box(record, alarm.box)
        monitor.update(seconds, frame)  # Outside the lock, so that a stuck detector cannot hang the page.
        with self._lock:
            if self._is_closed:
                return []
            self.visible, self.view_fault = list(monitor.visible), monitor.fault
            if problem := model.verifier_problem or monitor.verifier_problem:
                self._verifier_problem = (seconds, problem)
            present = {} if self._mute else {alarm.id: alarm for alarm in monitor.active}
            started = [alarm for alarm in present.values() if alarm.id not in self._active]
            for alarm_id in sorted(self._active.keys() - present.keys()):
                record = self._active.pop(alarm_id)
                is_replaced = any(alarm.label == record.event.label for alarm in started)
                outcome = "was followed by a new one" if is_replaced else "ended"
                self._journal.end(record, f"The {record.event.label} alarm {outcome}")
            return [self._start(alarm, model) for alarm in started]

    def mute(self, seconds: float, minutes: float, by: str | None = None, reason: str | None = None) -> None:
        """Ends the alarms at once, also on a camera that is lost. Zero minutes lifts a mute."""
        with self._lock:
            self._end_mute("Mute replaced" if minutes else "Mute lifted", by)
            if minutes:
                until = datetime.now(UTC) + timedelta(minutes=minutes)
                record = self._journal.add(
                    "muted",
                    f"Muted for {minutes:g} min",
                    camera=self._camera,
                    by=by,
                    reason=reason,
                    until=until,
                )
                self._mute = (record, seconds + minutes * 60)
                self._end_alarms("was ended by a mute", by)

    def expire_mute(self, seconds: float) -> int:
        """Returns the seconds of mute that are left."""
        with self._lock:
            if self._mute and seconds >= self._mute[1]:
                self._end_mute("Mute expired")
            return math.ceil(self._mute[1] - seconds) if self._mute else 0

    def verifier_problem(self, seconds: float) -> str | None:
        when, problem = self._verifier_problem or (seconds, None)
        return problem if seconds - when < _VERIFIER_WARNING_SECONDS else None

    def mute_status(self) -> MuteStatus | None:
        mute = self._mute
        return MuteStatus.model_validate(mute[0].event, from_attributes=True) if mute else None

    def status(self) -> list[AlarmStatus]:
        with self._lock:
            return [record.alarm_status() for record in self._active.values()]

    def close(self) -> None:
        """For a camera that is taken out of the node's file. A frame still being analysed starts nothing."""
        with self._lock:
            self._is_closed = True
            self._end_mute("The camera was removed")
            self._end_alarms("was ended: its camera was removed")

    def _end_mute(self, message: str, by: str | None = None) -> None:
        if self._mute:
            self._journal.end(self._mute[0], message, by)
            self._mute = None

    def _end_alarms(self, outcome: str, by: str | None = None) -> None:
        for record in self._active.values():
            self._journal.end(record, f"The {record.event.label} alarm {outcome}", by)
        self._active = {}

    def _start(self, alarm: Alarm, model: Model) -> Record:
        others = [seen for seen in self.visible if seen.box != alarm.box][:_MAX_OTHER_BOXES]
        self._active[alarm.id] = self._journal.add(
            "alarm_started",
            f"{alarm.label.capitalize()} alarm",
            camera=self._camera,
            label=alarm.label,
            model=model.name,
            score=round(alarm.score, 3),
            reason=alarm.reason,
            detections=[
                _rounded(found) for found in (Detection(alarm.label, alarm.score, alarm.box), *others)
            ],
        )
        return self._active[alarm.id]

    def _monitor_for(self, model: Model) -> AlarmMonitor:
        """One monitor outlives every swap, so evidence that is building up is kept."""
        if self._monitor is None:
            self._monitor = monitor = AlarmMonitor(self.settings, {})
            self._active = {_resume(monitor, record): record for record in self._active.values()}
        if model.bundle_hash != self._model_hash:
            model.configure(self._monitor)
        self._model_hash = model.bundle_hash
        return self._monitor


def _resume(monitor: AlarmMonitor, record: Record) -> int:
    """Takes the alarm up at the larger of its first and its acknowledged size."""
    first = record.event.detections[0].box if record.event.detections else (0, 0, 0, 0)
    box = max(first, record.acknowledged_box or first, key=area_of)
    return monitor.resume(str(record.event.label), box)


def _rounded(detection: Detection) -> Detection:
    x1, y1, x2, y2 = (round(edge, 1) for edge in detection.box)
    return Detection(detection.label, round(detection.score, 3), (x1, y1, x2, y2))
