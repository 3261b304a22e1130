"""How long each camera was really watched, from its node's events. Time that is in doubt does not count."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from minefire.edge.events.event import Event

_CLOCK_TOLERANCE = timedelta(minutes=5)


def watched_seconds(
    events: Iterable[Event], cameras: Collection[str], since: datetime, until: datetime, complete_to: datetime
) -> dict[str, float]:
    """The time with the node running, and the camera in its settings, free of faults and not muted.

    `events` are all of a node's up to `complete_to`, in order. `cameras` stand in for the node's own list
    where its events give none.
    """
    watched: dict[str, float] = defaultdict(float)
    interruptions: dict[str, str | None] = {}  # Each open fault's or mute's camera; None is the whole node.
    latest: datetime | None = None
    is_clock_right = False

    def count_up_to(end: datetime) -> None:
        if latest and is_clock_right and None not in interruptions.values():
            seconds = (min(end, until, complete_to) - max(latest, since)).total_seconds()
            for camera in set(cameras) - set(interruptions.values()) if seconds > 0 else ():
                watched[camera] += seconds

    for event in events:
        if not latest and event.type.startswith("alarm_"):
            continue  # Older nodes keep alarms for longer than the faults between them.
        is_plausible = (
            (latest or event.time) - _CLOCK_TOLERANCE <= event.time <= complete_to + _CLOCK_TOLERANCE
        )
        if is_plausible:
            if end := event.last_alive if event.type == "node_started" else event.time:
                count_up_to(min(end, event.time))
            latest = max(latest or event.time, event.time)
        is_clock_right, cameras = is_plausible, event.cameras or cameras
        if event.type in ("fault_started", "muted"):
            interruptions[event.id] = event.camera
        elif event.refers_to:
            interruptions.pop(event.refers_to, None)
    count_up_to(until)
    return dict(watched)
