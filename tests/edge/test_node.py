"""The command, its HTTP API and its Modbus registers, on a real process."""

import json
import resource
import signal
import socket
import tempfile

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from pymodbus.client import ModbusTcpClient

from minefire.edge.events.journal import Journal
from support.cli import minefire
from support.node import running_node
from support.servers import free_port

PASSWORD = "pit-böttom-password"


@pytest.fixture(scope="module")
def node(tmp_path_factory, bundle, fire_video, calm_video):
    folder = tmp_path_factory.mktemp("node")
    cameras = {"workshop": calm_video, "belt 3": fire_video}
    with running_node(folder, model=bundle, cameras=cameras, modbus=free_port()) as node:
        node.alarm = node.wait_for_event("alarm_started")
        node.wait_for(lambda: node.status()["cameras"][1]["alarms"], "the status")
        node.wait_until_watching()
        yield node


def plc_of(node):
    return ModbusTcpClient("127.0.0.1", port=node.settings["modbus"], timeout=120)


def test_the_plc_reads_the_alarm_and_a_heartbeat(node):
    with plc_of(node) as plc:

        def read(address, count):
            return plc.read_holding_registers(address, count=count, device_id=1).registers

        node.wait_for(lambda: read(0, 2) + read(10, 3) == [1, 0, 0, 0b1001, 0], "alarm without fault")
        assert plc.read_input_registers(6, count=1, device_id=255).registers == [2]
        beat = read(2, 1)
        node.wait_for(lambda: read(2, 1) > beat, "the heartbeat")
        node.post(f"/api/alarms/{node.alarm['id']}/acknowledge")
        node.wait_for(lambda: read(3, 1) == [0], "the acknowledgement")
        assert read(0, 1) == [1]


def test_the_plc_cannot_write(node):
    with plc_of(node) as plc:
        replies = [plc.write_register(0, 0), plc.write_registers(0, [0, 0]), plc.write_coil(0, False)]
        assert all(reply.isError() for reply in replies)
        assert plc.read_holding_registers(0).registers == [1]


def test_metrics_and_pictures(node):
    families = text_string_to_metric_families(node.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert (
        samples["minefire_camera_alarms", "belt 3"] == samples["minefire_alarms_total", "belt 3", "fire"] == 1
    )
    assert samples["minefire_decision_seconds_count",] > 0
    node.wait_for_clip(node.alarm["id"])
    for path in (
        "cameras/belt 3/live",
        f"alarms/{node.alarm['id']}/boxes",
        f"alarms/{node.alarm['id']}/snapshot",
    ):
        assert node.get(f"/api/{path}.jpg").content.startswith(b"\xff\xd8")


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        ('{"minutes": 5}', {"Host": "rebound.example"}, 403),
        ('{"minutes": 5}', {"Host": "127.0.0.1.rebound.example:8080"}, 403),
        ('{"minutes": 5}', {"Origin": "http://other.example"}, 403),
        ('{"minutes": 5}', {"Origin": "null"}, 403),
        ('{"minutes": 5}', {"Content-Type": "text/plain"}, 415),
        ('{"minutes": 5}' + " " * 2000, {}, 413),
        ('{"minutes": 481}', {}, 422),
        ('{"minutes": NaN}', {}, 422),
        ("[" * 1000, {}, 422),
    ],
    ids=range(9),
)
def test_a_doubtful_request_mutes_nothing(node, body, headers, status):
    headers = {"Content-Type": "application/json"} | headers
    assert node.http.post("/api/cameras/belt 3/mute", content=body, headers=headers).status_code == status
    assert not node.events("muted")


@pytest.mark.parametrize(
    "path", ["/api/alarms/..%2Fevents.db/clip.mp4", "/%2e%2e/api.py", "/api/cameras/x/live.jpg"]
)
def test_only_known_things_are_served(node, path):
    assert node.http.get(path).status_code == 404


@pytest.mark.parametrize(
    ("change", "words"),
    [({}, "another node is using it"), ({"state": "other"}, "Set another port")],
)
def test_a_second_node_says_what_clashes(node, change, words):
    (node.folder / "second.yaml").write_text(
        json.dumps(node.settings | {"state": "node-state"} | change, default=str)
    )
    result = minefire("edge", "run", node.folder / "second.yaml", timeout=180)
    assert result.returncode == 1
    assert words in result.stderr
    assert "Traceback" not in result.stderr
    assert not (node.folder / "other/models").exists()  # The clash does not count against the model.


def test_replay_uses_a_cameras_masks(tmp_path, bundle, fire_video):
    [alarm] = json.loads(minefire("edge", "replay", bundle, fire_video, "--json").stdout)["alarms"]
    assert alarm["label"] == "fire"
    assert alarm["start_s"] < 5 < alarm["end_s"]
    camera = {
        "source": "rtsp://camera.example/${NOT_SET_ANYWHERE}",
        "masks": [[[0, 0], [1, 0], [1, 1], [0, 1]]],
    }
    (tmp_path / "node.yaml").write_text(json.dumps({"model": "elsewhere", "cameras": {"belt": camera}}))
    masked = minefire(
        "edge", "replay", bundle, fire_video, "--node", tmp_path / "node.yaml", "--save", tmp_path / "out.mp4"
    )
    assert masked.stdout.startswith("No alarm in"), masked.stderr
    assert (tmp_path / "out.mp4").stat().st_size


@pytest.mark.slow
def test_a_password_guards_all_but_the_health_check_and_systemd_is_told(tmp_path, bundle, calm_video):
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{short}/notify")
        systemd.settimeout(180)
        environment, page = {"NOTIFY_SOCKET": f"{short}/notify"}, {"password": PASSWORD}
        with running_node(tmp_path, environment, model=bundle, cameras={"a": calm_video}, page=page) as node:
            assert [systemd.recv(99), systemd.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
            node.wait_for(lambda: httpx.get(f"{node.url}/healthz", timeout=120).is_success, "health")
            for path in ("/", "/metrics", "/api/status", "/api/cameras/a/live.jpg"):
                for auth in (None, ("operator", "wrong"), ("other", PASSWORD)):
                    assert node.http.get(path, auth=auth).status_code == 401
                assert PASSWORD not in node.get(path).text
            assert node.stop(signal.SIGTERM) == 0
            assert PASSWORD not in node.log


@pytest.mark.slow
def test_a_full_disk_stops_no_alarm_and_loses_nothing(tmp_path, bundle, fire_video):
    with running_node(tmp_path, model=bundle, cameras={"belt": fire_video}, modbus=free_port()) as node:
        node.post("/api/cameras/belt/mute", minutes=10)
        resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        earlier = node.events("alarm_started")
        node.post("/api/cameras/belt/mute", minutes=0)
        [alarm] = node.wait_for(lambda: node.events("alarm_started")[len(earlier) :], "the alarm")
        for kind in ("storage", "recordings"):
            node.wait_for_event("warning_started", label=kind)
        with plc_of(node) as plc:
            alarm_flag, *_, warning_flag = plc.read_holding_registers(0, count=5).registers
        assert alarm_flag == warning_flag == 1

        resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        node.wait_for_event("warning_ended", label="storage")
        node.wait_for_clip(alarm["id"])
    assert Journal(tmp_path / "node-state/events.db", "test").get(alarm["id"]).is_open
