"""The archive and the report, on a history whose figures are worked out by hand."""

import csv
import json
import subprocess
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from minefire.edge.events.event import Event, ListedRecord, Query
from minefire.edge.status import CameraStatus, ModelStatus, NodeStatus
from minefire.fleet.archive import Archive
from minefire.fleet.report import site_report
from minefire.fleet.settings import FleetSettings
from minefire.fleet.watched import watched_seconds
from support.servers import free_port, http_server, program

START = datetime(2026, 1, 1, tzinfo=UTC)


def at(hours):
    return START + timedelta(hours=hours)


def event(hours, type, **details):
    return Event(node="its own name", type=type, message=type, time=at(hours), **details)


class History(list):
    """A node's records."""

    def add(self, hours, type, changes=None, **details):
        self.append(ListedRecord(event=event(hours, type, **details), has_snapshot=False, has_clip=False))
        if changes:
            self[-1].event = self[-1].event.model_copy(update={"refers_to": changes.event.id})
        return self[-1]

    def serve(self, can_page):
        cameras = [
            CameraStatus(name=name, state="watching", fps=5, muted_seconds=0, alarms=[]) for name in "ab"
        ]
        fixed = {
            "version": "0",
            "heartbeat": 1,
            "shadow": None,
            "faults": [],
            "warnings": [],
            "undelivered": {},
        }
        status, history = NodeStatus(node="n", model=ModelStatus(follows=""), cameras=cameras, **fixed), self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                query = {key: int(value) for key, [value] in parse_qs(urlsplit(self.path).query).items()}
                records = [
                    record.model_dump(mode="json") | {"number": number * can_page}
                    for number, record in enumerate(history, 1)
                    if number < query.get("before", 1e9)
                ]
                listing = json.dumps({"format_version": 1, "records": records[::-1][: query.get("limit")]})
                self.send_response(200)
                self.end_headers()
                self.wfile.write((listing if query else status.model_dump_json()).encode())

            def log_message(self, *_):
                pass

        return http_server(Handler)


@pytest.mark.parametrize("can_page", [True, False])
def test_the_report_of_a_known_week(tmp_path, can_page):
    history = History()
    history.add(-10, "node_started")
    history.add(-5, "alarm_started", camera="a", label="fire")
    alarms = [history.add(hours, "alarm_started", camera="a", label="fire") for hours in (1, 2, 3)]
    for alarm, hours in zip(alarms, (1.01, 2.05), strict=False):
        history.add(hours, "alarm_acknowledged", alarm)
        alarm.acknowledged, alarm.acknowledged_by = True, "shift-boss"
    history.sort(key=lambda record: record.event.time)
    mute = history.add(10, "muted", camera="a", by="shift-boss", reason="=cmd|<b>welding</b>")
    mute.ended = history.add(94, "unmuted", mute).event.time
    history.add(100, "model_changed", model="site v2")

    with history.serve(can_page) as url:
        fleet = FleetSettings(nodes={"shaft": url})
        assert site_report(fleet, tmp_path, at(0), at(168)).total["marked_false"] == 0
        for _ in range(150):
            history.add(200, "warning_started")
        site_report(fleet, tmp_path, at(0), at(168))
        alarms[0].verdict = "false"  # Long after, and far down the node's list
        history.add(201, "alarm_marked", alarms[0])
        site_report(fleet, tmp_path, at(0), at(168))
    archive = Archive(tmp_path)
    assert [record.event.id for record in archive.history("shaft")] == [record.event.id for record in history]
    assert [record.event.id for record in archive.find(Query(state="false"), ["shaft"])] == [
        alarms[0].event.id
    ]

    report = site_report(
        FleetSettings(nodes={"shaft": f"http://127.0.0.1:{free_port()}"}), tmp_path, at(0), at(168)
    )
    a, b = report.cameras
    assert (a["watched_percent"], b["watched_percent"], report.total["watched_percent"]) == (50, 100, 75)
    assert (a["alarms"], a["marked_false"], a["not_marked"], a["not_acknowledged"]) == (3, 1, 2, 1)
    assert (a["median_seconds_to_acknowledge"], a["longest_seconds_to_acknowledge"]) == (108, 180)
    assert (a["false_per_camera_week"], b["false_per_camera_week"]) == (2, 0)
    assert b["false_per_camera_week_upper_95"] == pytest.approx(3, abs=0.01)  # The rule of three
    assert [change["change"] for change in report.changes] == ["model_changed"]

    report.write(tmp_path / "out")
    [row] = csv.DictReader((tmp_path / "out/mutes.csv").read_text().splitlines())
    assert (row["by"], row["reason"]) == ("shift-boss", "'=cmd|<b>welding</b>")
    page = (tmp_path / "out/report.html").read_text()
    assert "shaft could not be reached" in page and "&lt;b&gt;welding" in page


def test_a_clip_that_is_finished_behind_many_events_is_noticed(tmp_path):
    history = History()
    alarm = history.add(1, "alarm_started", camera="a", label="fire")
    for _ in range(50):
        history.add(1, "warning_started")
    with history.serve(can_page=True) as url:
        for state in ("recording", "saved"):
            alarm.clip = state
            site_report(FleetSettings(nodes={"shaft": url}), tmp_path, at(0), at(2))
    assert Archive(tmp_path).history("shaft")[0].clip == "saved"


def spell(start, end, type="fault_started", camera="a"):
    began = event(start, type, camera=camera)
    return [began, event(end, "unmuted" if type == "muted" else "fault_ended", refers_to=began.id)]


@pytest.mark.parametrize(
    ("events", "hours"),
    [
        ([], (10, 10)),
        (spell(-1, 2), (8, 10)),
        (spell(1, 3, camera=None), (8, 8)),
        (sorted([*spell(1, 4), *spell(3, 6, "muted")], key=lambda event: event.time), (5, 10)),
        (spell(7, 99)[:1], (7, 10)),
        ([event(2, "node_stopped"), event(5, "node_started")], (7, 7)),
        ([event(5, "node_started", last_alive=at(4))], (9, 9)),
        ([event(5, "node_started")], (5, 5)),
        ([event(4, "settings_reloaded", cameras=["b"])], (4, 10)),
        ([event(-9999, "node_started"), event(6, "model_changed")], (4, 4)),
        ([event(9999, "model_changed"), event(6, "model_changed")], (4, 4)),
    ],
    ids=[
        "calm",
        "fault",
        "no-model",
        "overlap",
        "open",
        "stop",
        "power-cut",
        "old-node",
        "removed",
        "clock-behind",
        "clock-ahead",
    ],
)
def test_only_time_known_to_be_watched_counts(events, hours):
    watched = watched_seconds(
        [event(-5, "node_started"), *events], ["a", "b"], at(0), at(12), complete_to=at(10)
    )
    assert (watched["a"] / 3600, watched["b"] / 3600) == hours


@pytest.mark.slow
def test_the_prometheus_rules_fire_only_on_trouble():
    cases = Path(__file__).with_name("prometheus-rules.test.yaml")
    done = subprocess.run([program("promtool"), "test", "rules", cases], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
