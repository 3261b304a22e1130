"""`fleet status` for people."""

from collections.abc import Sequence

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
    state = "ALARM" if status.alarms else "ok" if status.is_watching else "FAULT"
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
    notes = [f"{camera.name}: {alarm.label} alarm" for camera in status.cameras for alarm in camera.alarms]
    notes += [f"{camera.name}: muted" for camera in status.cameras if camera.muted_seconds]
    for problem in (*status.faults, *status.warnings):
        notes.append(f"{problem.camera}: {problem.message}" if problem.camera else problem.message)
    if status.model.waiting:
        notes.append(f"{status.model.waiting} waits for an alarm to end")
    return notes
