"""The events that one output still lacks, and the order in which it gets them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

from minefire.edge.events.event import Record

MAX_UNDELIVERED = 20_000
_REFUSED_WAIT_SECONDS = 600
_DROPPED_AT_ONCE = 0.01  # A share of the limit, so that a full outbox is not searched for every event


@dataclass(eq=False)
class _Waiting:
    record: Record
    since: float = field(default_factory=time.monotonic)
    due: float = 0


class Outbox:
    """Active alarms go first, then ended ones from the newest back, then all else from the oldest on.

    Each alarm's own events stay in order. Not thread-safe.
    """

    def __init__(self) -> None:
        self._waiting: dict[str, _Waiting] = {}
        # The first two hold each alarm's events under its id, and the last each event under its own.
        self._active: dict[str, list[_Waiting]] = {}
        self._ended: dict[str, list[_Waiting]] = {}
        self._others: dict[str, list[_Waiting]] = {}
        self._sending: str | None = None
        self.refusals: dict[str, str] = {}  # Why the output would not take an event, by its id

    def __len__(self) -> int:
        return len(self._waiting)

    def __iter__(self) -> Iterator[Record]:
        return (waiting.record for waiting in self._waiting.values())

    def get(self, event_id: str) -> Record | None:
        return self._waiting[event_id].record if event_id in self._waiting else None

    def put(self, record: Record) -> None:
        event, key = record.event, _key(record)
        if event.type == "alarm_ended" and key in self._waiting and key in self._active:
            self._ended[key] = self._active.pop(key)
        # The end of an alarm that the output knows of is as urgent as a start.
        is_history = key in self._ended or (record.is_alarm and not record.is_open)
        lane = self._others if not _is_about_alarm(record) else self._ended if is_history else self._active
        self._waiting[event.id] = _Waiting(record)
        lane.setdefault(key, []).append(self._waiting[event.id])

    def next(self) -> Record | None:
        """A refused event holds up only those that refer to it."""
        now = time.monotonic()
        groups = chain(self._active.values(), reversed(self._ended.values()), self._others.values())
        for waiting in chain.from_iterable(groups):
            if waiting.due <= now and waiting.record.event.refers_to not in self._waiting:
                self._sending = waiting.record.event.id
                return waiting.record
        return None

    def refuse(self, event_id: str, why: str) -> None:
        if waiting := self._waiting.get(event_id):
            waiting.due, self.refusals[event_id] = time.monotonic() + _REFUSED_WAIT_SECONDS, why

    def remove(self, event_id: str) -> Record | None:
        if not (waiting := self._waiting.pop(event_id, None)):
            return None
        self.refusals.pop(event_id, None)
        key = _key(waiting.record)
        lane = next(lane for lane in (self._active, self._ended, self._others) if key in lane)
        lane[key].remove(waiting)
        if not lane[key]:
            del lane[key]
        return waiting.record

    def longest_wait(self) -> float:
        oldest = next(iter(self._waiting.values()), None)
        return time.monotonic() - oldest.since if oldest else 0

    def overflow(self) -> list[Record]:
        """What to drop: the oldest, with alarms last. A start and its end go together or not at all."""
        if len(self) <= MAX_UNDELIVERED:
            return []
        episodes: dict[str, list[Record]] = {}
        for record in self:
            if record.event.refers_to in episodes:
                episodes[record.event.refers_to].append(record)
            elif not (record.event.refers_to or record.is_open or record.event.id == self._sending):
                episodes[record.event.id] = [record]
        dropped: list[Record] = []
        for episode in sorted(episodes.values(), key=lambda episode: episode[0].is_alarm):
            if len(self) - len(dropped) <= MAX_UNDELIVERED - int(MAX_UNDELIVERED * _DROPPED_AT_ONCE):
                break
            dropped += episode
        return dropped


def _is_about_alarm(record: Record) -> bool:
    return record.event.type.startswith("alarm_")


def _key(record: Record) -> str:
    return (_is_about_alarm(record) and record.event.refers_to) or record.event.id
