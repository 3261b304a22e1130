"""`fleet report`: alarms, answers, mutes and unwatched time for a period, from the archive."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import Any

from minefire.core.errors import MinefireError
from minefire.core.rates import poisson_upper_bound
from minefire.edge.events.event import Event, Record
from minefire.evaluation.documents import write_csv, write_page
from minefire.fleet.archive import Archive
from minefire.fleet.client import connect
from minefire.fleet.settings import FleetSettings
from minefire.fleet.status import NODES_AT_ONCE, NodeReport
from minefire.fleet.watched import watched_seconds

_HOURS_IN_A_WEEK = 7 * 24
_CHANGES = ("model_changed", "masks_changed", "settings_reloaded", "node_started", "node_stopped")
_MARKS = {"true": "real", "false": "false", None: None}

Row = dict[str, Any]


@dataclass
class SiteReport:
    """The tables of one period. Times are local, with their offset from UTC."""

    since: str
    until: str
    unreachable: dict[str, str]
    total: Row = field(default_factory=dict)
    cameras: list[Row] = field(default_factory=list)
    alarms: list[Row] = field(default_factory=list)
    mutes: list[Row] = field(default_factory=list)
    faults: list[Row] = field(default_factory=list)
    changes: list[Row] = field(default_factory=list)

    @property
    def summary(self) -> str:
        total = self.total
        return (
            f"{self.since} to {self.until}. Alarms: {total['alarms']}, marked real: {total['marked_real']}, "
            f"marked false: {total['marked_false']}, not acknowledged: {total['not_acknowledged']}. "
            f"Mutes: {len(self.mutes)}. Cameras were watched for {total['watched_percent']}% of the time."
        )

    def write(self, folder: Path) -> None:
        for table in ("cameras", "alarms", "mutes", "faults", "changes"):
            write_csv(folder / f"{table}.csv", getattr(self, table))
        write_page(folder / "report.html", "minefire.fleet", "site.html.j2", report=self)


def site_report(settings: FleetSettings, workspace: Path, since: datetime, until: datetime) -> SiteReport:
    """Updates the archive first. Includes nodes that were removed from params.yaml after `since`."""
    if since >= until:
        raise MinefireError("The period is empty: --since must be in the past, and before --until.")
    archive = Archive(workspace)

    def update(name: str) -> str | None:
        try:
            with connect(settings, name, workspace) as node:
                archive.update(name, node)
        except MinefireError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(NODES_AT_ONCE) as pool:
        errors = dict(zip(settings.nodes, pool.map(update, settings.nodes), strict=True))
    report = SiteReport(
        _local(since), _local(until), {name: error for name, error in errors.items() if error}
    )
    for name, node in archive.nodes().items():
        if name in settings.nodes or (node.last_contact and node.last_contact > since):
            _add_node(report, node, archive.history(name), since, until)
    for table in (report.alarms, report.mutes, report.faults, report.changes):
        table.sort(key=lambda row: datetime.fromisoformat(row["time"]))
    hours = sum(row["watched_hours"] for row in report.cameras)
    report.total = _statistics(report.alarms, hours, _hours(since, until) * len(report.cameras))
    return report


def _add_node(
    report: SiteReport, node: NodeReport, records: Sequence[Record], since: datetime, until: datetime
) -> None:
    events = [record.event for record in records]
    replies = {(event.refers_to, event.type): event for event in events}
    alarms = []
    for record in records:
        event = record.event
        row = {"time": _local(event.time), "node": node.name, "camera": event.camera}
        is_inside = since <= event.time < until
        if record.is_alarm and is_inside:
            alarms.append(row | _alarm(record, replies.get((event.id, "alarm_acknowledged"))))
        elif event.type in _CHANGES and is_inside:
            report.changes.append(row | {"change": event.message, "by": event.by})
        elif (
            event.type in ("muted", "fault_started")
            and event.time < until
            and (record.ended or until) > since
        ):
            row |= {"ended": _local(record.ended) if record.ended else None}
            if event.type == "muted":
                report.mutes.append(row | {"by": event.by, "reason": event.reason})
            else:
                report.faults.append(row | {"fault": event.label, "message": event.message})
    report.alarms += alarms
    cameras = [camera.name for camera in node.status.cameras] if node.status else []
    watched = watched_seconds(events, cameras, since, until, node.last_contact or since)
    troubled = [
        row["camera"] for row in (*alarms, *report.faults) if row["node"] == node.name and row["camera"]
    ]
    for camera in dict.fromkeys([*cameras, *sorted(watched), *troubled]):
        own = [alarm for alarm in alarms if alarm["camera"] == camera]
        statistics = _statistics(own, watched.get(camera, 0) / 3600, _hours(since, until))
        report.cameras.append({"node": node.name, "camera": camera} | statistics)


def _alarm(record: Record, acknowledgement: Event | None) -> Row:
    event = record.event
    return {
        "class": event.label,
        "reason": event.reason,
        "seconds_active": record.ended and _seconds(event.time, record.ended),
        "seconds_to_acknowledge": acknowledgement and _seconds(event.time, acknowledgement.time),
        "acknowledged": record.acknowledged,
        "acknowledged_by": record.acknowledged_by,
        "mark": _MARKS[record.verdict],
        "marked_by": record.marked_by,
        "model": event.model,
        "id": event.id,
    }


def _statistics(alarms: Sequence[Row], watched_hours: float, period_hours: float) -> Row:
    marks = [alarm["mark"] for alarm in alarms]
    delays = [delay for alarm in alarms if (delay := alarm["seconds_to_acknowledge"]) is not None]
    false, weeks = marks.count("false"), watched_hours / _HOURS_IN_A_WEEK
    most_false = poisson_upper_bound(false)
    return {
        "watched_hours": watched_hours,
        # Rounded down, so that an outage never shows as 100%
        "watched_percent": int(10_000 * watched_hours / period_hours + 1e-6) / 100 if period_hours else 0,
        "alarms": len(alarms),
        "marked_real": marks.count("real"),
        "marked_false": false,
        "not_marked": marks.count(None),
        "not_acknowledged": sum(not alarm["acknowledged"] for alarm in alarms),
        "median_seconds_to_acknowledge": median(delays) if delays else None,
        "longest_seconds_to_acknowledge": max(delays, default=None),
        "false_per_camera_week": false / weeks if weeks else None,
        "false_per_camera_week_upper_95": most_false / weeks if weeks else None,
    }


def _local(time: datetime) -> str:
    return time.astimezone().isoformat(" ", "seconds")


def _seconds(start: datetime, end: datetime) -> float:
    return round((end - start).total_seconds(), 1)


def _hours(start: datetime, end: datetime) -> float:
    return (end - start).total_seconds() / 3600
