"""`state-8fc0689` was written by a node of that commit, which was killed while its webhook was down.

It holds three alarms: one acknowledged and marked false, one that ended unacknowledged, and one still active.
Its model is the tests' colour rule, kept as text.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import onnx
import onnx.parser
import pytest

from minefire.edge.events.event import Query
from minefire.edge.events.journal import Journal
from support.node import running_node
from support.servers import free_port, http_server


@pytest.fixture
def state(tmp_path):
    state = shutil.copytree(Path(__file__).with_name("state-8fc0689"), tmp_path / "node-state")
    [text] = state.rglob("*.onnxtxt")
    onnx.save(onnx.parser.parse_model(text.read_text()), text.with_suffix(".onnx"))
    text.unlink()
    return state


def stored_bodies(state):
    with closing(sqlite3.connect(state / "events.db")) as database:
        return [json.loads(body) for (body,) in database.execute("SELECT body FROM records ORDER BY rowid")]


def test_every_record_is_the_same_before_and_after_the_first_write(state):
    old, content = stored_bodies(state), (state / "events.db").read_bytes()
    journal = Journal(state / "events.db", "shaft-2")
    before = journal.records()
    assert (state / "events.db").read_bytes() == content
    journal.add("node_started", "upgraded")
    journal = Journal(state / "events.db", "shaft-2")
    assert journal.records()[:-1] == before
    assert len(old) == 14
    for body, record in zip(old, before, strict=True):
        new = record.model_dump(mode="json")
        assert body.pop("event").items() <= new["event"].items()
        assert body.items() <= new.items()
    alarms = journal.records(Query(alarms_only=True))
    assert [(alarm.acknowledged, alarm.needs_acknowledgement) for alarm in alarms] == [
        (True, False),
        (False, False),
        (False, True),
    ]


def test_a_node_goes_on_with_its_model_alarm_recordings_and_undelivered_events(state, fire_video):
    old, received = [body["event"] for body in stored_bodies(state)], set()
    alarms = [event["id"] for event in old if event["type"] == "alarm_started"]

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.add(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["id"])
            self.send_response(204)
            self.end_headers()

    settings = {"model": "unplugged", "cameras": {"belt": fire_video}, "modbus": free_port()}
    with http_server(Receiver) as url, running_node(state.parent, webhook=url, **settings) as node:
        node.wait_for(lambda: received >= {event["id"] for event in old}, "the old events")
        node.wait_until_watching()
        status = node.status()
        assert status["model"]["name"] == old[0]["model"]
        assert (status["cameras"][0]["alarms"][0]["id"], status["ended_alarms"]) == (alarms[-1], [])
        assert node.registers(4)[::3] == [1, 1]
        for alarm in alarms:
            assert node.get(f"/api/alarms/{alarm}/snapshot.jpg").content.startswith(b"\xff\xd8")
            assert b"ftyp" in node.get(f"/api/alarms/{alarm}/clip.mp4").content[:12]
