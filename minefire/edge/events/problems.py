"""Turns the faults and warnings of the moment into events."""

from collections.abc import Collection, Iterable
from typing import Literal

from minefire.edge.events.journal import Journal
from minefire.edge.status import Problem


def record_problems(
    journal: Journal,
    type: Literal["fault_started", "warning_started"],
    problems: Iterable[Problem],
    undecided: Collection[str | None] = (),
) -> None:
    """Starts the new problems and ends those that are gone, including any from before a restart.

    The problems of `undecided` cameras stay as they are.
    """
    present = {(problem.camera, problem.kind): problem for problem in problems}
    known = {(record.event.camera, record.event.label): record for record in journal.still_open(type)}
    # New ones first: when one fault gives way to another, a receiver never sees the camera as sound.
    for key, problem in present.items():
        if key not in known:
            journal.add(type, problem.message, camera=problem.camera, label=problem.kind)
    for (camera, kind), record in known.items():
        if (camera, kind) not in present and camera not in undecided:
            journal.end(record, f"Cleared: {kind}")
