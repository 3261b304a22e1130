"""An event, and what the node knows of it."""

import uuid
from datetime import UTC, datetime
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field

from minefire.core.detections import Detection
from minefire.edge.status import FORMAT_VERSION, Report

Verdict = Literal["true", "false"]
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
    "model_changed",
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


class Record(BaseModel):
    event: Event
    waiting: set[str] = set()  # The outputs that do not have it yet
    is_open: bool = False
    ended: AwareDatetime | None = None
    acknowledged: bool = False
    verdict: Verdict | None = None

    @property
    def is_alarm(self) -> bool:
        return self.event.type == "alarm_started"


class ListedRecord(Record):
    """As the HTTP API gives it."""

    has_snapshot: bool
    has_clip: bool
