"""Delivers the journal's events to one output, in order and at least once."""

import time
from collections.abc import Callable

from minefire.core.errors import MinefireError, TransientError
from minefire.edge.events.event import Event
from minefire.edge.events.journal import Journal
from minefire.edge.status import Problem
from minefire.edge.workers import BackOff, Stop

_REFUSED_WAIT_SECONDS = 600


class Courier:
    """`send` raises TransientError if the output is down, and MinefireError if it refuses that one event."""

    def __init__(self, output: str, send: Callable[[Event], None], journal: Journal) -> None:
        self.output, self._send, self._journal = output, send, journal
        self._error: str | None = None
        self._refusal = ""
        self._refused_at: dict[str, float] = {}

    def run(self, stop: Stop) -> None:
        back_off = BackOff(0.5, 5)
        while not stop.is_set():
            event = self._journal.next_for(self.output, self._is_due, timeout=0.5)
            if event is None:
                continue
            try:
                self._send(event)
            except TransientError as error:
                self._error = str(error)
                stop.wait(back_off.next())
                continue
            except MinefireError as error:  # It must not hold up the alarms behind it.
                self._refusal, self._refused_at[event.id] = str(error), time.monotonic()
            else:
                self._refused_at.pop(event.id, None)
                self._journal.delivered(self.output, event)
            self._error = None
            back_off.reset()

    def _is_due(self, event: Event) -> bool:
        refused_at = self._refused_at.get(event.id)
        return refused_at is None or time.monotonic() - refused_at > _REFUSED_WAIT_SECONDS

    def warnings(self) -> list[Problem]:
        cause = self._error or (self._refusal if self._refused_at else None)
        return [Problem(kind=self.output, message=f"Events are waiting: {cause}.")] if cause else []
