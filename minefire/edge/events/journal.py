"""Every event is written to SQLite before an output sees it.

The records also live in memory, so a full or broken disk delays their storage and nothing else.
Their order is that of arrival, never that of the wall clock, which may jump.
"""

import logging
import sqlite3
import threading
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from minefire.edge.events.database import DamagedError, read_records, write_records
from minefire.edge.events.event import ENDINGS, Event, EventType, Record, Verdict
from minefire.edge.status import Problem

KEPT_OF_EACH_SORT = 1000  # Marked alarms, other alarms, other events
MAX_UNDELIVERED = 20_000
_PRUNE_EVERY = 100

log = logging.getLogger(__name__)


class Journal:
    def __init__(self, path: Path, node: str, outputs: Collection[str] = ()) -> None:
        self._path, self._node = path, node
        self._changed = threading.Condition()
        records, self._was_damaged = read_records(path)
        self._records = {record.event.id: record for record in records}
        self._open = {key: record for key, record in self._records.items() if record.is_open}
        self._outboxes = {
            output: {record.event.id: record.event for record in records if output in record.waiting}
            for output in outputs
        }
        self._unsaved = dict(self._records) if self._was_damaged else {}
        self._dropped: set[str] = set()
        self._write_error: str | None = None
        self._lost = 0
        self._until_pruning = 0

    def add(self, type: EventType, message: str, **details: Any) -> Record:
        event = Event(node=self._node, type=type, message=message, **details)
        record = Record(event=event, waiting=set(self._outboxes), is_open=type in ENDINGS)
        with self._changed:
            self._records[event.id] = record
            if record.is_open:
                self._open[event.id] = record
            for outbox in self._outboxes.values():
                outbox[event.id] = event
            self._unsaved[event.id] = record
            self._prune()
            self.save()
            self._changed.notify_all()
        log.info("%s %s%s", f"{event.time:%FT%TZ}", f"{event.camera}: " if event.camera else "", message)
        return record

    def end(self, record: Record, message: str) -> None:
        self._follow_up(record, ENDINGS[record.event.type], message, is_open=False)

    def acknowledge(self, record: Record) -> None:
        self._follow_up(record, "alarm_acknowledged", "Alarm acknowledged", acknowledged=True)

    def mark(self, record: Record, verdict: Verdict) -> None:
        self._follow_up(record, "alarm_marked", f"Alarm marked {verdict}", verdict=verdict)

    def _follow_up(self, record: Record, type: EventType, message: str, **change: Any) -> None:
        """Changes a record and tells of it, in one transaction. Doing so twice tells once."""
        began = record.event
        with self._changed:
            if all(getattr(record, field) == value for field, value in change.items()):
                return
            for field, value in change.items():
                setattr(record, field, value)
            if self._open.get(began.id) and not record.is_open:
                record.ended = datetime.now(UTC)
                del self._open[began.id]
            self._unsaved[began.id] = record
            self.add(type, message, camera=began.camera, label=began.label, refers_to=began.id)

    def get(self, event_id: str) -> Record | None:
        return self._records.get(event_id)

    def records(self) -> list[Record]:
        with self._changed:
            return list(self._records.values())

    def still_open(self, type: EventType) -> list[Record]:
        with self._changed:
            return [record for record in self._open.values() if record.event.type == type]

    def next_for(self, output: str, wanted: Callable[[Event], bool], timeout: float) -> Event | None:
        """The oldest wanted event that `output` does not have."""
        outbox = self._outboxes[output]
        with self._changed:
            return self._changed.wait_for(lambda: next(filter(wanted, outbox.values()), None), timeout)

    def delivered(self, output: str, event: Event) -> None:
        with self._changed:
            if self._outboxes[output].pop(event.id, None):
                record = self._unsaved[event.id] = self._records[event.id]
                record.waiting = record.waiting - {output}
                self.save()

    def undelivered(self) -> dict[str, int]:
        return {output: len(outbox) for output, outbox in self._outboxes.items()}

    def save(self) -> None:
        """Writes what is not on disk yet. After a failure, the next call tries again."""
        with self._changed:
            if not self._unsaved:
                return
            if not self._path.exists():
                self._unsaved = dict(self._records)
            try:
                write_records(self._path, self._unsaved.values(), self._dropped)
            except DamagedError:
                self._was_damaged = True
            except sqlite3.Error as error:
                self._write_error = str(error)
            else:
                self._unsaved, self._dropped, self._write_error = {}, set(), None

    def warnings(self) -> list[Problem]:
        messages = {
            "storage": self._write_error
            and f"Events are kept in memory only: {self._write_error}. Check the node's disk.",
            "damaged-events": self._was_damaged
            and "The event database was damaged, and was set aside. Check the disk, then restart the node.",
            "lost-events": self._lost
            and f"More than {MAX_UNDELIVERED:,} events were waiting for an output; some were dropped.",
        }
        return [Problem(kind=kind, message=message) for kind, message in messages.items() if message]

    def _prune(self) -> None:
        """A camera that flaps for weeks must not push out the alarms, so each sort has its own limit."""
        self._until_pruning -= 1
        if self._until_pruning > 0:
            return
        self._until_pruning = _PRUNE_EVERY
        waiting: list[Record] = []
        settled: dict[tuple[bool, bool], list[Record]] = {}
        for key, record in self._records.items():
            if record.is_open:
                continue
            if any(key in outbox for outbox in self._outboxes.values()):
                waiting.append(record)
            else:
                settled.setdefault((record.is_alarm, record.verdict is None), []).append(record)
        lost = sorted(waiting, key=lambda record: record.is_alarm)[:-MAX_UNDELIVERED]
        self._lost += len(lost)
        holders: list[dict[str, Any]] = [self._records, self._unsaved, *self._outboxes.values()]
        for record in [*lost, *(record for sort in settled.values() for record in sort[:-KEPT_OF_EACH_SORT])]:
            for holder in holders:
                holder.pop(record.event.id, None)
            self._dropped.add(record.event.id)
