"""An event, and what the node knows of it, and how to ask for some."""

import uuid
from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field

from minefire.alarms.history import Box
from minefire.alarms.settings import Polygon
from minefire.core.detections import Detection
from minefire.core.settings import Settings
from minefire.edge.status import FORMAT_VERSION, AlarmStatus, Report

Verdict = Literal["true", "false"]
AlarmState = Literal["active", "unacknowledged", "open", "closed", "true", "false", "unmarked"]
ClipState = Literal["recording", "saved", "lost"]
EventType = Literal[
    "alarm_started",
    "alarm_acknowledged",
    "alarm_marked",
    "alarm_ended",
    "fault_started",
    "fault_ended",
    "warning_started",
    "warning_ended",
    "muted",
    "unmuted",
    "masks_changed",
    "model_changed",
    "settings_reloaded",
    "node_started",
    "node_stopped",
]
ENDINGS: dict[EventType, EventType] = {
    "alarm_started": "alarm_ended",
    "fault_started": "fault_ended",
    "warning_started": "warning_ended",
    "muted": "unmuted",
}


class Event(Report):
    """What the outputs receive. It never changes, so a receiver can drop repeats by `id`."""

    format_version: int = FORMAT_VERSION
    id: str = Field(default_factory=lambda: uuid.uuid4().hex, pattern=r"^[0-9a-f]{32}$")
    time: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    node: str
    type: EventType
    message: str
    camera: str | None = None
    label: str | None = None  # An alarm's class, or the kind of a fault or warning
    refers_to: str | None = None  # The event that began what this one changes or ends
    model: str | None = None
    score: float | None = None
    detections: tuple[Detection, ...] = ()  # In pixels of the snapshot, with the alarm's own box first
    reason: str | None = None  # Why an alarm was raised, or why a camera was muted
    by: str | None = None  # Who did it
    until: AwareDatetime | None = None  # When a mute ends
    verdict: Verdict | None = None
    masks: tuple[Polygon, ...] | None = None
    cameras: tuple[str, ...] | None = None  # Those of the node, from a start or a reload on
    last_alive: AwareDatetime | None = None  # When the run before a start was last known to be up


class Record(BaseModel):
    """An event, and what has become of it."""

    event: Event
    number: int = 0  # Rises with each event of a node
    waiting: set[str] = set()  # The outputs that do not have it yet
    is_open: bool = False  # The alarm, fault, warning or mute has not ended.
    ended: AwareDatetime | None = None
    needs_acknowledgement: bool = False
    acknowledged: bool = False
    acknowledged_by: str | None = None
    acknowledged_at: AwareDatetime | None = None
    acknowledged_box: Box | None = (
        None  # How large it was then, so that a restart does not take that for growth
    )
    verdict: Verdict | None = None
    marked_by: str | None = None
    marked_at: AwareDatetime | None = None

    @property
    def is_alarm(self) -> bool:
        return self.event.type == "alarm_started"

    def alarm_status(self) -> AlarmStatus:
        return AlarmStatus(
            id=self.event.id,
            label=str(self.event.label),
            acknowledged=self.acknowledged,
            marked_false=self.verdict == "false",
            camera=self.event.camera,
            reason=self.event.reason,
            started=self.event.time,
            ended=self.ended,
            acknowledged_by=self.acknowledged_by,
        )


class ListedRecord(Record):
    """As the HTTP API gives it."""

    has_snapshot: bool
    has_clip: bool
    clip: ClipState | None = None


class Query(Settings):
    """Which records to list: the newest `limit` that match or, with `after`, the oldest."""

    alarms_only: bool = False
    ids: tuple[str, ...] | None = None
    camera: str | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    state: AlarmState | None = None  # Gives alarms only. An open one is active or unacknowledged.
    before: int | None = Field(None, ge=0, lt=2**63)  # A record's number
    after: int | None = Field(None, ge=0, lt=2**63)
    limit: int | None = Field(None, ge=0, lt=2**63)
