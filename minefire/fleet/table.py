"""`fleet status` for people."""

from collections.abc import Sequence

from minefire.edge.status import AlarmStatus, CameraStatus
from minefire.fleet.status import NodeReport

_HEADINGS = ("NODE", "STATE", "MODEL", "ALIAS", "CAMERAS", "LAST CONTACT")
_LAG = {True: "LAGS", False: "current", None: "-"}


def describe_fleet(reports: Sequence[NodeReport]) -> str:
    rows = [_HEADINGS, *map(_row, reports)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if notes := [f"{report.name}: {note}" for report in reports for note in _notes(report)]:
        lines += ["", *notes]
    # A node's text must not send control codes to the terminal.
    return "\n".join("".join(letter if letter.isprintable() else "?" for letter in line) for line in lines)


def _row(report: NodeReport) -> tuple[str, ...]:
    status = report.status
    if not (status and report.last_contact):
        return report.name, "NO CONTACT", "-", "-", "-", "never"
    watching = sum(camera.state == "watching" for camera in status.cameras)
    state = "ALARM" if status.alarms or status.ended_alarms else "ok" if status.is_watching else "FAULT"
    return (
        report.name,
        "NO CONTACT" if report.error else state,
        status.model.name or "none",
        _LAG[report.lags],
        f"{'?' if report.error else watching}/{len(status.cameras)}",
        f"{report.last_contact.astimezone():%F %T}",
    )


def _notes(report: NodeReport) -> list[str]:
    if report.error or not report.status:
        return [str(report.error)]
    status = report.status
    notes = [_alarm(camera.name, alarm) for camera in status.cameras for alarm in camera.alarms]
    notes += [_alarm(str(alarm.camera), alarm) for alarm in status.ended_alarms]
    if (unlisted := status.ended_alarm_count - len(status.ended_alarms)) > 0:
        notes.append(f"{unlisted} more alarms ended and are not acknowledged")
    notes += [_mute(camera) for camera in status.cameras if camera.muted_seconds]
    for problem in (*status.faults, *status.warnings):
        notes.append(f"{problem.camera}: {problem.message}" if problem.camera else problem.message)
    if status.model.waiting:
        notes.append(f"{status.model.waiting} waits for an alarm to end")
    return notes


def _alarm(camera: str, alarm: AlarmStatus) -> str:
    state = "acknowledged" if alarm.acknowledged else "not acknowledged"
    parts = (f"{camera}: {alarm.label} alarm", "ended" if alarm.ended else None, state)
    return ". ".join(filter(None, (", ".join(filter(None, parts)), alarm.reason)))


def _mute(camera: CameraStatus) -> str:
    mute = camera.mute
    details = (
        (f"until {mute.until.astimezone():%F %T}", mute.by and f"by {mute.by}", mute.reason) if mute else ()
    )
    return ", ".join(filter(None, (f"{camera.name}: muted", *details)))
