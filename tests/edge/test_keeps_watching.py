"""A real node through a broken disk, a missing address and reloads."""

import os
import resource
import socket
from datetime import UTC, datetime, timedelta
from http.server import SimpleHTTPRequestHandler

import httpx
import pytest

from minefire.core.bundle import bundle_hash
from minefire.edge import listener
from minefire.edge import node as node_module
from minefire.edge.events.journal import Journal
from minefire.edge.listener import Listener, listen
from minefire.edge.node import Node
from minefire.edge.outputs.modbus import Modbus
from minefire.edge.settings import ModbusSettings, NodeSettings
from minefire.edge.workers import Workers
from support.bundles import colour_bundle
from support.node import running_node
from support.servers import free_port, http_server, program, wait_until

UNASSIGNED = "203.0.113.5"  # Kept for documentation, so no machine has it. It is only ever bound to.
EVERYWHERE = [[[0, 0], [1, 0], [1, 1], [0, 1]]]


@pytest.mark.slow
@pytest.mark.parametrize(("disk", "has_run"), [("full", False), ("read-only", False), ("read-only", True)])
def test_a_node_starts_and_alarms_without_its_disk(tmp_path, bundle, fire_video, disk, has_run):
    node = running_node(tmp_path, model=bundle, cameras={"belt": fire_video}, modbus=free_port())
    (state := tmp_path / "node-state").mkdir()
    if has_run:
        node.start()
        node.stop()
        (state / "recordings").mkdir(exist_ok=True)
        (state / "recordings/.partial-1.mp4").touch()
    paths = [state, *state.rglob("*")]
    if disk == "full":
        node.command[:0] = [program("prlimit"), "--fsize=0:unlimited"]
    else:
        for path in paths:
            path.chmod(0o500)
        if os.geteuid() == 0:  # Else root would write all the same.
            node.command[:0] = [program("setpriv"), "--bounding-set=-dac_override"]
    with node:
        alarm = node.wait_for_event("alarm_started")
        node.wait_for(lambda: node.registers(5)[::4] == [1, 1], "the alarm and a warning")
        assert "memory only" in node.wait_for_warning("storage")

        resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        for path in paths:
            path.chmod(0o700)
        node.reload(update_seconds=0.2)
        node.wait_for_event("warning_ended", label="storage")
        node.wait_for((state / "models" / bundle_hash(bundle) / "bundle").exists, "the model to be stored")
    assert Journal(state / "events.db", "test").get(alarm["id"]).needs_acknowledgement


def test_modbus_listens_once_its_address_is_there(monkeypatch):
    monkeypatch.setattr(listener, "_RETRY_SECONDS", 0.05)
    port, hosts, workers = free_port(), [UNASSIGNED], Workers()
    modbus = Listener("modbus", lambda _: Modbus(ModbusSettings(host=hosts[-1], port=port), None), workers)
    modbus.bind("settings")
    modbus.serve()
    assert "Check the network link" in modbus.warnings()[0].message
    hosts.append("127.0.0.1")
    wait_until(lambda: not modbus.warnings(), "the port")
    socket.create_connection(("127.0.0.1", port)).close()
    workers.check()
    workers.stop(60)


@pytest.mark.slow
def test_a_reload_touches_only_what_changed_and_a_bad_file_nothing(tmp_path, bundle, fire_video, calm_video):
    modbus = {"host": UNASSIGNED, "port": free_port()}
    cameras = {"belt": fire_video, "gone": fire_video, "moved": calm_video}
    with running_node(tmp_path, model=bundle, cameras=cameras, modbus=modbus) as node:
        assert UNASSIGNED in node.wait_for_warning("modbus")
        alarm = node.wait_for_event("alarm_started", camera="belt")
        node.wait_for_event("alarm_started", camera="gone")
        node.post("/api/cameras/moved/mute", minutes=10)
        node.wait_until_watching()

        def names():
            return [camera["name"] for camera in node.status()["cameras"]]

        good = dict(node.settings)
        with listen("127.0.0.1", 0, "test") as taken:
            for change, words in [
                ({"fps": 5}, "fps: unknown key"),
                ({"state": "elsewhere"}, "`state` needs a restart"),
                ({"model": tmp_path}, "not a bundle"),
                ({"modbus": taken.getsockname()[1]}, "Set another port"),
            ]:
                node.settings = dict(good)
                node.reload(cameras={"other": calm_video}, **change)
                node.wait_for(lambda words=words: words in node.wait_for_warning("settings"), words)
                assert names() == list(cameras)

        class Receiver(SimpleHTTPRequestHandler):
            def do_POST(self):
                received.append(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(204)
                self.end_headers()

        received, node.settings = [], good
        with http_server(Receiver) as url:
            cameras = {"new": calm_video, "belt": fire_video, "moved": {"source": calm_video, "fps": 3}}
            model = colour_bundle(tmp_path / "next", name="next")
            node.reload(cameras=cameras, modbus=free_port(), webhook=url, model=model)
            node.wait_for(lambda: names() == list(cameras), "the new cameras")
            node.wait_for(lambda: b"settings_reloaded" in b"".join(received), "the new webhook")
            node.wait_for(lambda: node.registers(13)[10:] == [0, 0b1001, 0b100], "the new registers")
            assert "waits for the alarm on belt" in node.wait_for_warning("update")
            node.mark(alarm["id"], "false")
            node.wait_for_model(bundle_hash(model))
        status = node.status()
        assert [found["id"] for found in status["cameras"][1]["alarms"]] == [alarm["id"]]
        assert [found["camera"] for found in status["ended_alarms"]] == ["gone"]
        assert not {"settings", "modbus"} & {warning["kind"] for warning in status["warnings"]}

        node.reload(page=node.settings["page"] | {"password": "a new password"})
        node.wait_for(lambda: node.log.count("Settings reloaded") == 2, "the reload")
        logins = (None, ("operator", "a new password"))
        replies = [httpx.get(f"{node.url}/api/status", auth=login, timeout=120) for login in logins]
        assert [reply.status_code for reply in replies] == [401, 200]


def test_masks_apply_with_no_new_connection_and_drawn_ones_outlast_a_restart(tmp_path, bundle, fire_video):
    def settings(**belt):
        cameras = {name: {"source": str(fire_video), "clear_seconds": 1} for name in ("belt", "portal")}
        cameras["belt"] |= belt
        return NodeSettings(model=str(bundle), state=tmp_path, cameras=cameras)

    def wait_for_alarms_on(*names):
        wait_until(lambda: node.tick() or {alarm.camera for alarm in node.status.alarms} == set(names), names)

    node = Node(settings(), workers := Workers(), list)
    node.start()
    try:
        wait_for_alarms_on("belt", "portal")
        watches = node.watches
        node.draw_masks("portal", EVERYWHERE, by="ann")
        node.reload(settings(masks=EVERYWHERE))
        assert node.watches == watches
        wait_for_alarms_on()
        workers.check()
    finally:
        workers.stop(60)
    again = Node(settings(), Workers(), list)
    assert [len(watch.alarms.settings.masks) for watch in again.watches.values()] == [0, 1]
    assert [record.event.by for record in again.journal.records() if record.event.masks] == ["ann"]


def test_a_running_node_deletes_what_is_older_than_history_days(tmp_path, bundle, calm_video, monkeypatch):
    monkeypatch.setattr(node_module, "_PRUNE_SECONDS", 0.05)
    settings = NodeSettings(model=str(bundle), state=tmp_path, cameras={"a": str(calm_video)}, history_days=7)
    node = Node(settings, workers := Workers(), list)
    old, recent = (
        node.journal.add("node_stopped", "", time=datetime.now(UTC) - timedelta(days)).event.id
        for days in (8, 6)
    )
    node.start()
    try:
        wait_until(lambda: not node.journal.get(old), "the pruning")
    finally:
        workers.stop(60)
    assert node.journal.get(recent)
