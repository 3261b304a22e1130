"""How much of an alarm's recordings an operator's mark speaks for."""

from collections.abc import Iterable
from datetime import timedelta
from enum import IntEnum

from minefire.edge.events.event import ListedRecord
from minefire.edge.settings import MAX_CLIP_SIDE_SECONDS

_SAME_MOMENT = timedelta(seconds=10)
_CLIP_REACH = timedelta(seconds=MAX_CLIP_SIDE_SECONDS)


class Extent(IntEnum):
    NOTHING = 0
    SNAPSHOT = 1
    CLIP = 2


def vouched_for(alarm: ListedRecord, alarms: Iterable[ListedRecord]) -> Extent:
    """A false smoke alarm says nothing about a flame that raised its own alarm in the same picture."""
    if alarm.verdict != "false":
        return Extent.CLIP if alarm.verdict else Extent.NOTHING
    event = alarm.event
    doubtful = [other for other in alarms if other.event.camera == event.camera and other.verdict != "false"]

    def is_near(other: ListedRecord, reach: timedelta) -> bool:
        return other.event.time - reach <= event.time and (
            not other.ended or event.time <= other.ended + reach
        )

    if any(is_near(other, _SAME_MOMENT) and other.event.label != event.label for other in doubtful):
        return Extent.NOTHING
    return Extent.SNAPSHOT if any(is_near(other, _CLIP_REACH) for other in doubtful) else Extent.CLIP


def recorded(alarm: ListedRecord) -> Extent:
    return Extent(alarm.has_snapshot + (alarm.has_snapshot and alarm.has_clip))
