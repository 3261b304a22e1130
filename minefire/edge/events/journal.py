"""Every event is written to SQLite before an output sees it.

Memory holds only the records that are open, undelivered or not yet written, so a full or broken disk delays
their storage and nothing else. Their order is that of arrival, never that of the wall clock, which may jump.
"""

import logging
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from minefire.alarms.history import Box
from minefire.core.errors import TransientError
from minefire.edge.events.database import DISK_ERRORS, DamagedError, Database
from minefire.edge.events.event import ENDINGS, Event, EventType, Query, Record, Verdict
from minefire.edge.events.outbox import MAX_UNDELIVERED, Outbox
from minefire.edge.status import Problem

MAX_ENDED_LISTED = 100
MAX_UNSAVED = 30_000

log = logging.getLogger(__name__)


class Journal:
    """A node's events, and what each output has of them. Safe to call from any thread."""

    def __init__(self, path: Path, node: str, outputs: Collection[str] = ()) -> None:
        self.node = node
        self._database = Database(path)
        self._changed = threading.Condition()
        self._open: dict[str, Record] = {}
        self._ended: dict[str, Record] = {}  # The newest alarms that ended and need acknowledgement
        self._unsaved: dict[str, Record] = {}
        self._outboxes = {output: Outbox() for output in outputs}
        self._number = self._ended_count = 0
        self._disk_error: str | None = None
        self._troubles: dict[str, str] = {}  # Warnings that last until a restart
        self._load()

    def add(self, type: EventType, message: str, **details: Any) -> Record:
        with self._changed:
            event = Event(node=self.node, type=type, message=message, **details)
            self._number += 1
            record = self._unsaved[event.id] = Record(
                event=event,
                number=self._number,
                waiting=set(self._outboxes),
                is_open=type in ENDINGS,
                needs_acknowledgement=type == "alarm_started",
            )
            self._hold(record)
            self._drop_overflow()
            self.save()
            self._changed.notify_all()
        log.info("%s %s%s", f"{event.time:%FT%TZ}", f"{event.camera}: " if event.camera else "", message)
        return record

    def end(self, record: Record, message: str, by: str | None = None) -> None:
        with self._changed:
            if not (current := self._open.pop(record.event.id, None)):
                return
            current.is_open, current.ended = False, datetime.now(UTC)
            if current.needs_acknowledgement:
                self._ended_count += 1
                self._list_ended([current])
            self._follow_up(current, ENDINGS[current.event.type], message, by=by)

    def acknowledge(self, record: Record, by: str | None = None) -> None:
        with self._changed:
            record = self.get(record.event.id) or record
            if record.acknowledged:
                return
            if record.needs_acknowledgement and not record.is_open:
                self._ended_count -= 1
                self._ended.pop(record.event.id, None)
            record.acknowledged, record.needs_acknowledgement = True, False
            record.acknowledged_by, record.acknowledged_at = by, datetime.now(UTC)
            self._follow_up(record, "alarm_acknowledged", "Alarm acknowledged", by=by)
            self._refill_ended()

    def set_acknowledged_box(self, record: Record, box: Box) -> None:
        with self._changed:
            record.acknowledged_box, self._unsaved[record.event.id] = box, record
            self.save()

    def mark(self, record: Record, verdict: Verdict | None, by: str | None = None) -> None:
        """No verdict clears the mark."""
        with self._changed:
            record = self.get(record.event.id) or record
            if record.verdict == verdict:
                return
            record.verdict = verdict
            record.marked_by, record.marked_at = (by, datetime.now(UTC)) if verdict else (None, None)
            message = f"Alarm marked {verdict}" if verdict else "Mark cleared"
            self._follow_up(record, "alarm_marked", message, by=by, verdict=verdict)

    def record_problems(
        self,
        type: Literal["fault_started", "warning_started"],
        problems: Iterable[Problem],
        undecided: Collection[str | None] = (),
    ) -> None:
        """Starts the new problems and ends those that are gone, including any from before a restart.

        The problems of `undecided` cameras stay as they are.
        """
        present = {(problem.camera, problem.kind): problem for problem in problems}
        known = {(record.event.camera, record.event.label): record for record in self.still_open(type)}
        # New ones first: when one fault gives way to another, a receiver never sees the camera as healthy.
        for key, problem in present.items():
            if key not in known:
                self.add(type, problem.message, camera=problem.camera, label=problem.kind)
        for (camera, kind), record in known.items():
            if (camera, kind) not in present and camera not in undecided:
                self.end(record, f"Cleared: {kind}")

    def get(self, event_id: str) -> Record | None:
        """May read the disk."""
        with self._changed:
            holders: tuple[dict[str, Record] | Outbox, ...] = (
                self._open,
                self._ended,
                self._unsaved,
                *self._outboxes.values(),
            )
            held = next(filter(None, (holder.get(event_id) for holder in holders)), None)
        return held or next(iter(self.records(Query(ids=(event_id,)))), None)

    def records(self, query: Query | None = None) -> list[Record]:
        """Oldest first. Reads the disk, and raises TransientError if it cannot."""
        with self._changed:
            unsaved = [record.model_copy() for record in self._unsaved.values()]
        try:
            return self._database.find(query or Query(), unsaved)
        except DamagedError:
            self._start_afresh()
            raise TransientError("The event database is damaged. Check the node's disk.") from None
        except DISK_ERRORS as error:
            raise TransientError(f"The event database cannot be read: {error}.") from None

    def still_open(self, type: EventType) -> list[Record]:
        with self._changed:
            return [record for record in self._open.values() if record.event.type == type]

    def ended_unacknowledged(self) -> tuple[list[Record], int]:
        """The newest of those alarms, newest first, and the count of them all."""
        with self._changed:
            return list(reversed(self._ended.values())), self._ended_count

    def set_outputs(self, outputs: Collection[str]) -> None:
        """A new output gets the events from now on."""
        with self._changed:
            for output in self._outboxes.keys() - set(outputs):
                for record in list(self._outboxes[output]):
                    self._stop_waiting(output, record.event.id)
            self._outboxes = {output: self._outboxes.get(output, Outbox()) for output in outputs}

    def next_for(self, output: str, timeout: float) -> Event | None:
        """The most urgent event that `output` does not have."""
        with self._changed:
            record = self._changed.wait_for(self._outboxes.get(output, Outbox()).next, timeout)
            return record.event if record else None

    def delivered(self, output: str, event: Event) -> None:
        """A backlog is not saved event by event: a crash then only repeats a few."""
        with self._changed:
            if output in self._outboxes:
                self._stop_waiting(output, event.id)
                if not self._outboxes[output]:
                    self.save()

    def refused(self, output: str, event: Event, why: str) -> None:
        with self._changed:
            self._outboxes.get(output, Outbox()).refuse(event.id, why)

    def backlog(self, output: str) -> tuple[float, str | None]:
        """The seconds that the oldest event has waited, and why one was refused, if any was."""
        with self._changed:
            outbox = self._outboxes[output]
            return outbox.longest_wait(), next(iter(outbox.refusals.values()), None)

    def undelivered(self) -> dict[str, int]:
        return {output: len(outbox) for output, outbox in self._outboxes.items()}

    def save(self) -> None:
        """Writes what is not on disk yet. After a failure, the next call tries again."""
        with self._changed:
            if not self._unsaved:
                return
            try:
                if not self._database.path.exists():
                    self._unsaved |= self._held()
                    self._database.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._database.write(self._unsaved.values())
            except DamagedError:
                self._start_afresh()
            except DISK_ERRORS as error:
                self._disk_error = getattr(error, "strerror", None) or str(error)
            else:
                self._unsaved, self._disk_error = {}, None

    def prune(self, days: float) -> None:
        with self._changed, suppress(DamagedError, *DISK_ERRORS):  # The next write reports a broken disk.
            self._database.prune(datetime.now(UTC), days)

    def warnings(self) -> list[Problem]:
        messages = dict(self._troubles)
        if error := self._disk_error:
            messages["storage"] = f"Events are kept in memory only: {error}. Check the node's disk."
        return [Problem(kind=kind, message=message) for kind, message in messages.items()]

    def _load(self) -> None:
        try:
            records, self._number, self._ended_count = self._database.load()
        except DamagedError:
            self._start_afresh()
            records = list(self._unsaved.values())
            self._number = _unused_number()
        except DISK_ERRORS as error:  # The file is left for the next start.
            records, self._number = [], _unused_number()
            self._troubles["damaged-events"] = (
                f"Earlier alarms could not be read: {error}. Check the disk, then restart the node."
            )
        for record in records:
            self._hold(record)
        self._refill_ended()

    def _hold(self, record: Record) -> None:
        if record.is_open:
            self._open[record.event.id] = record
        for output in record.waiting & self._outboxes.keys():
            self._outboxes[output].put(record)

    def _held(self) -> dict[str, Record]:
        waiting = {record.event.id: record for outbox in self._outboxes.values() for record in outbox}
        return waiting | self._open | self._ended | self._unsaved

    def _follow_up(self, record: Record, type: EventType, message: str, **details: Any) -> None:
        """Saves a changed record and the event that reports the change, in one transaction."""
        began = record.event
        self._unsaved[began.id] = record
        self.add(type, message, camera=began.camera, label=began.label, refers_to=began.id, **details)

    def _list_ended(self, records: list[Record]) -> None:
        listed = {record.event.id: record for record in records} | self._ended
        newest = sorted(listed.values(), key=lambda record: record.number)[-MAX_ENDED_LISTED:]
        self._ended = {record.event.id: record for record in newest}

    def _refill_ended(self) -> None:
        if len(self._ended) >= min(self._ended_count, MAX_ENDED_LISTED):
            return
        with suppress(TransientError):  # The count keeps register 3 set.
            found = self.records(Query(state="unacknowledged", limit=MAX_ENDED_LISTED + len(self._open)))
            held = self._held()
            self._list_ended([held.get(record.event.id, record) for record in found if not record.is_open])

    def _start_afresh(self) -> None:
        """Moves on from a damaged file, with what memory holds and what can be read."""
        with self._changed:
            self._unsaved = {record.event.id: record for record in self._database.set_aside()} | self._held()
            ended = [r for r in self._unsaved.values() if r.needs_acknowledgement and not r.is_open]
            self._ended_count = len(ended)
            self._list_ended(ended)
            self._troubles["damaged-events"] = (
                "The event database was damaged, and was set aside. Check the disk, then restart the node."
            )

    def _stop_waiting(self, output: str, event_id: str) -> None:
        if record := self._outboxes[output].remove(event_id):
            record.waiting = record.waiting - {output}
            self._unsaved[event_id] = record

    def _drop_overflow(self) -> None:
        for output, outbox in self._outboxes.items():
            for record in outbox.overflow():
                self._stop_waiting(output, record.event.id)
                self._troubles["lost-events"] = (
                    f"More than {MAX_UNDELIVERED:,} events were waiting for {output}; some were dropped."
                )
        if len(self._unsaved) > MAX_UNSAVED:
            closed = [r for r in self._unsaved.values() if not (r.is_open or r.needs_acknowledgement)]
            for record in sorted(closed, key=lambda record: record.is_alarm)[: MAX_UNSAVED // 10]:
                del self._unsaved[record.event.id]
            self._troubles["lost-events"] = (
                f"More than {MAX_UNSAVED:,} events were waiting for the disk; some were dropped."
            )


def _unused_number() -> int:
    """For when the last number is unknown: the clock's microseconds are above any that was given out."""
    return time.time_ns() // 1000
