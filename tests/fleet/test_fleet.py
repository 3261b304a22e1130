import json
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from minefire.core.bundle import bundle_hash
from minefire.core.errors import MinefireError
from minefire.core.images import write_jpeg
from minefire.core.settings import read_yaml, validated
from minefire.edge.events.database import Database
from minefire.edge.events.event import Event, ListedRecord, Record
from minefire.edge.updates.updater import Updater
from minefire.fleet.collect import collect
from minefire.fleet.marks import Extent, covered_by_mark
from minefire.fleet.settings import FleetSettings
from minefire.fleet.status import fleet_status
from minefire.fleet.table import describe_fleet
from minefire.video.reader import read_frames
from support.bundles import colour_bundle
from support.cli import minefire
from support.node import demo_video, running_node
from support.servers import free_port, program

PASSWORD = "pit-bottom-password"
START = datetime(2027, 1, 1, tzinfo=UTC)


def alarm(seconds, label="fire", verdict=None, camera="belt"):
    """One that lasted 20 s."""
    time = START + timedelta(seconds=seconds)
    details = {"camera": camera, "label": label, "detections": [(label, 0.9, (100, 60, 180, 140))]}
    event = Event(node="test", type="alarm_started", message="alarm", time=time, **details)
    ended = time + timedelta(seconds=20)
    return ListedRecord(event=event, ended=ended, verdict=verdict, has_snapshot=True, has_clip=True)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """Has a past of six alarms, an hour apart. It follows an alias, in a registry that is out of reach."""
    folder = tmp_path_factory.mktemp("node")
    video, state = demo_video(folder / "calm.mp4", "empty", seconds=4), folder / "node-state"
    updater = Updater(str(colour_bundle(folder / "bundle")), state / "models")
    updater.poll()
    updater.swap(during_alarm=False)
    alarms = [Record(**dict(alarm(hour * 3600), number=hour + 1)) for hour in range(6)]
    Database(state / "events.db").write(alarms)
    for record in alarms:
        write_jpeg(state / f"recordings/{record.event.id}.jpg", next(read_frames(video))[1])
        shutil.copy(video, state / f"recordings/{record.event.id}.mp4")
    source = {"model": "models:/site@champion", "registry": f"http://127.0.0.1:{free_port()}"}
    with running_node(folder, **source, cameras={"belt": video}, page={"password": PASSWORD}) as node:
        node.ids = [record.event.id for record in alarms]
        node.wait_until_watching()
        yield node


@pytest.fixture
def fleet(node, monkeypatch):
    monkeypatch.setenv("MINEFIRE_NODE_PASSWORD", PASSWORD)
    return FleetSettings(nodes={"shaft": node.url})


def events_in(folder, node):
    return {index for index, key in enumerate(node.ids) if list(folder.glob(f"*{key[:8]}*"))}


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_marks_become_negatives_drafts_and_gate_clips(node, fleet, tmp_path):
    def contents():
        folders = ("data/fleet/images", "data/fleet-review/model-labelled", "clips/calm", "clips/fire")
        return [events_in(tmp_path / folder, node) for folder in folders]

    collect(fleet, tmp_path)
    assert not list(tmp_path.iterdir())

    for key, verdict in zip(node.ids, ["false"] * 4 + ["true"], strict=False):
        node.mark(key, verdict)
    collected = collect(fleet, tmp_path)
    assert (collected.negatives, collected.drafts, collected.clips) == (24, 1, 2)
    assert contents() == [{0, 1, 2}, {4}, {3}, {4}]
    rows = [row.split(",") for row in (tmp_path / "data/fleet/scenes.csv").read_text().splitlines()[1:]]
    assert len({row[1] for row in rows}) == 3 and {tuple(row[2:]) for row in rows} == {("train", "yes")}
    assert [label.read_text() for label in tmp_path.glob("data/fleet/labels/*")] == [""] * 24

    before = files_of(tmp_path)
    collect(fleet, tmp_path)
    assert files_of(tmp_path) == before

    [draft] = tmp_path.glob("data/fleet-review/model-labelled/*")
    (labels := tmp_path / "data/fleet-review/labels").mkdir()
    shutil.copy(draft, labels)
    node.mark(node.ids[0], "true")
    collected = collect(fleet, tmp_path)
    assert (collected.reviewed, collected.withdrawn) == (1, 1)
    assert contents() == [{1, 2, 4}, {0, 4}, {3}, {0}]
    assert (tmp_path / "data/fleet/labels" / draft.name).read_text().startswith("0 ")

    (node.folder / f"node-state/recordings/{node.ids[5]}.mp4").write_bytes(b"rot")
    node.mark(node.ids[5], "true")
    assert len(collect(fleet, tmp_path).skipped) == 1
    assert contents() == [{1, 2, 4}, {0, 4}, {3}, {0}]


@pytest.mark.parametrize(
    ("neighbour", "extent"),
    [
        (alarm(-5, "fire"), Extent.NOTHING),
        (alarm(5, "fire", "true"), Extent.NOTHING),
        (alarm(-50, "fire", "true"), Extent.SNAPSHOT),
        (alarm(-5, "smoke"), Extent.NOTHING),
        (alarm(40, "smoke"), Extent.SNAPSHOT),
        (alarm(0, "fire", "false"), Extent.CLIP),
        (alarm(0, "fire", camera="portal"), Extent.CLIP),
        (alarm(-200, "fire", "true"), Extent.CLIP),
    ],
)
def test_a_false_mark_does_not_cover_another_alarm_in_the_picture(neighbour, extent):
    marked = alarm(0, "smoke", "false")
    assert covered_by_mark(marked, [marked, neighbour]) == extent


def test_status_tells_lag_and_remembers_the_last_contact(node, fleet, tmp_path):
    [current] = fleet_status(fleet, tmp_path, lambda *_: bundle_hash(node.folder / "bundle"))
    assert (current.lags, current.error) == (False, None)
    [behind] = fleet_status(fleet, tmp_path, lambda name, alias: f"the hash of {name}@{alias}")
    assert "LAGS" in describe_fleet([behind])
    assert not behind.is_healthy

    down = FleetSettings(nodes=dict.fromkeys(["shaft", "new"], f"http://127.0.0.1:{free_port()}"))
    silent, never = fleet_status(down, tmp_path, lambda *_: "")
    assert (silent.last_contact, never.last_contact) == (behind.last_contact, None)
    assert describe_fleet([silent, never]).count("NO CONTACT") == 2
    assert set(collect(down, tmp_path).unreachable) == {"shaft", "new"}


def test_status_lists_an_alarm_that_ended_unacknowledged(fleet, tmp_path):
    [report] = fleet_status(fleet, tmp_path, lambda *_: "")
    assert "ALARM" not in describe_fleet([report])
    ended = {"ended_alarms": [alarm(0).alarm_status()], "ended_alarm_count": 3}
    report.status = report.status.model_copy(update=ended)
    text = describe_fleet([report])
    assert "ALARM" in text and "belt: fire alarm, ended, not acknowledged" in text and "2 more" in text


def test_passwords_come_from_the_environment_alone(fleet, tmp_path, monkeypatch):
    monkeypatch.setenv("MINEFIRE_NODE_PASSWORD", "wrong")
    assert "MINEFIRE_NODE_PASSWORD" in fleet_status(fleet, tmp_path, None)[0].error
    with pytest.raises(MinefireError, match="password out of this address"):
        validated(FleetSettings, {"nodes": {"a": "http://u:p@node.example"}}, "params.yaml")


@pytest.mark.slow
def test_the_commands_over_tls_bring_a_real_alarm_home(tmp_path, monkeypatch):
    certificate, key = tmp_path / "node.crt", tmp_path / "node.key"
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=node",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run([program("openssl"), *request, "-out", certificate, "-keyout", key], check=True)
    monkeypatch.setenv("MINEFIRE_NODE_PASSWORD", PASSWORD)
    page = {"password": PASSWORD, "certificate": certificate, "key": key}
    cameras = {"belt": demo_video(tmp_path / "fire.mp4", "fire")}
    with running_node(
        tmp_path / "node", model=colour_bundle(tmp_path / "b"), cameras=cameras, page=page
    ) as node:
        root = Path(__file__).parents[2]
        shutil.copy(root / "dvc.yaml", tmp_path)
        fleet = {"nodes": {"shaft": node.url}, "ca_file": certificate.name}
        (tmp_path / "params.yaml").write_text(json.dumps(read_yaml(root / "params.yaml") | {"fleet": fleet}))
        node.mark(event_id := node.wait_for_event("alarm_started")["id"], "false")
        node.wait_for_clip(event_id)
        assert "belt: fire alarm" in minefire("fleet", "status", cwd=tmp_path).stdout
        collected = json.loads(minefire("fleet", "collect", "--json", cwd=tmp_path).stdout)
        assert collected["negatives"] > 1
        [untrusting] = fleet_status(FleetSettings(nodes=fleet["nodes"]), tmp_path, None)
        assert "CERTIFICATE_VERIFY_FAILED" in untrusting.error
