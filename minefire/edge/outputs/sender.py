"""Delivers the journal's events to one output, at least once."""

from collections.abc import Callable

from minefire.core.errors import MinefireError, TransientError
from minefire.edge.events.event import Event
from minefire.edge.events.journal import Journal
from minefire.edge.status import Problem
from minefire.edge.workers import BackOff, Stop

LATE_SECONDS = 10


class Sender:
    """`send` raises TransientError if the output is down, and MinefireError if it refuses that one event."""

    def __init__(self, output: str, send: Callable[[Event], None], journal: Journal) -> None:
        self.output, self._send, self._journal = output, send, journal
        self._error: str | None = None

    def run(self, stop: Stop) -> None:
        back_off = BackOff(0.5, 5)
        while not stop.is_set():
            event = self._journal.next_for(self.output, timeout=0.5)
            if event is None or stop.is_set():
                continue
            try:
                self._send(event)
            except TransientError as error:
                self._error = str(error)
                stop.wait(back_off.next())
                continue
            except MinefireError as error:
                self._journal.refused(self.output, event, str(error))
            else:
                self._journal.delivered(self.output, event)
            self._error = None
            back_off.reset()

    def warnings(self) -> list[Problem]:
        waited, refusal = self._journal.backlog(self.output)
        lateness = (
            f"the {self.output} output is over {LATE_SECONDS} s behind" if waited > LATE_SECONDS else None
        )
        cause = self._error or refusal or lateness
        return [Problem(kind=self.output, message=f"Events are waiting: {cause}.")] if cause else []
