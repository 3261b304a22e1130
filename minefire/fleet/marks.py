"""How much of an alarm's recordings an operator's mark applies to."""

from collections.abc import Iterable
from datetime import timedelta
from enum import IntEnum

from minefire.edge.events.event import ListedRecord
from minefire.edge.settings import MAX_CLIP_SIDE_SECONDS

_SAME_MOMENT = timedelta(seconds=10)
_SAME_CLIP = timedelta(seconds=MAX_CLIP_SIDE_SECONDS)


class Extent(IntEnum):
    """A part of an alarm's recordings. Each includes the one before."""

    NOTHING = 0
    SNAPSHOT = 1
    CLIP = 2


def covered_by_mark(alarm: ListedRecord, alarms: Iterable[ListedRecord]) -> Extent:
    """A false alarm says nothing about a fire that raised its own alarm in the same picture."""
    if alarm.verdict != "false":
        return Extent.CLIP if alarm.verdict else Extent.NOTHING
    event = alarm.event
    maybe_real = [
        other for other in alarms if other.event.camera == event.camera and other.verdict != "false"
    ]

    def is_near(other: ListedRecord, margin: timedelta) -> bool:
        return other.event.time - margin <= event.time and (
            not other.ended or event.time <= other.ended + margin
        )

    if any(is_near(other, _SAME_MOMENT) for other in maybe_real):
        return Extent.NOTHING
    return Extent.SNAPSHOT if any(is_near(other, _SAME_CLIP) for other in maybe_real) else Extent.CLIP


def recorded(alarm: ListedRecord) -> Extent:
    return Extent(alarm.has_snapshot + (alarm.has_snapshot and alarm.has_clip))
