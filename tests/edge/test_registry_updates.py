"""A node that follows a real MLflow server."""

import json
import shutil
import signal
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx
import pytest

from minefire.core.bundle import bundle_hash
from minefire.edge.settings import RegistrySettings
from minefire.edge.updates import updater as updater_module
from minefire.edge.updates.updater import Updater
from support.bundles import colour_bundle, orange_frame
from support.node import running_node
from support.servers import free_port, http_server, mlflow_server

pytestmark = pytest.mark.slow
PASSWORD = "registry-password"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    # Without the cache, every request costs a key derivation.
    (folder / "auth.ini").write_text(
        "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///auth.db\nadmin_username = admin\n"
        "auth_cache_ttl_seconds = 600\n"
    )
    environment = {"MLFLOW_AUTH_CONFIG_PATH": str(folder / "auth.ini")}
    with mlflow_server(folder, PASSWORD, environment=environment) as server:
        yield server


class Home:
    """The registry's side of a test."""

    def __init__(self, server, folder):
        from minefire.registry.store import Registry

        self.server, self.folder = server, folder
        self.registry = Registry.open(folder.name, server.url)
        self.champion = f"models:/{folder.name}@champion"
        self.login = {"url": server.url, "username": "admin", "password": PASSWORD}

    def register(self, name, **options):
        from minefire.registry.versions import register_bundle

        return register_bundle(self.registry, colour_bundle(self.folder / name, name=name, **options))

    def promote(self, version):
        from minefire.registry.aliases import promote

        promote(self.registry, version, "test")
        return version.bundle_hash

    def stored(self, version):
        [manifest] = (self.server.folder / "artifacts").glob(f"*/{version.run_id}/**/manifest.json")
        return manifest.parent


@pytest.fixture
def home(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
    return Home(server, tmp_path)


def node_of(home, video, **settings):
    defaults = {"model": home.champion, "registry": home.login, "update_seconds": 0.5}
    return running_node(home.folder / "node", cameras={"belt": video}, **defaults | settings)


def models_run(node):
    return [event["model"].split()[-1] for event in node.events("model_changed")]


def test_a_promotion_and_a_rollback_reach_a_running_node_which_then_boots_offline(home, calm_video):
    from minefire.registry.aliases import rollback

    with node_of(home, calm_video) as node:
        assert "does not have" in node.wait_for_event("fault_started", label="no-model")["message"]
        node.wait_for_model(first := home.promote(home.register("first")))
        node.wait_until_watching()
        node.wait_for_model(home.promote(home.register("second")))
        rollback(home.registry, "test")
        node.wait_for_model(first)
        assert models_run(node) == ["v1", "v2", "v1"]

        node.stop(signal.SIGKILL)
        node.settings["registry"] = f"http://127.0.0.1:{free_port()}"
        node.start()
        node.wait_until_watching()
        assert node.status()["model"]["bundle_hash"] == first
        node.wait_for_event("warning_started", label="update")
        assert PASSWORD not in node.log


def test_no_swap_during_an_alarm_and_a_shadow_counts_its_miss(home, fire_video):
    from minefire.registry.aliases import set_alias

    first, blind = home.promote(home.register("first")), home.register("blind", score=0.01)
    set_alias(home.registry, "challenger", blind)
    with node_of(home, fire_video, shadow=home.champion.replace("champion", "challenger")) as node:
        alarm = node.wait_for_event("alarm_started")
        node.wait_for(lambda: node.status()["shadow"]["alarms_by_active_only"], "the disagreement")
        assert node.status()["shadow"]["frames_that_differ"] > 0
        home.promote(blind)
        node.wait_for(lambda: node.status()["model"]["waiting"], "the new model to be ready")
        beat = node.status()["heartbeat"]
        node.wait_for(lambda: node.status()["heartbeat"] > beat + 1, "some chances to swap")
        assert node.status()["model"]["bundle_hash"] == first
        node.mark(alarm["id"], "false")
        node.wait_for_model(blind.bundle_hash)


def test_a_corrupt_cut_off_or_swapped_download_never_runs(home, calm_video, tmp_path):
    other = colour_bundle(tmp_path / "other", score=0.8)
    model = "model-fp32.onnx"
    spoilers = {
        "corrupt": lambda folder: (folder / model).write_bytes((folder / model).read_bytes()[::-1]),
        "cut-off": lambda folder: (folder / model).write_bytes((folder / model).read_bytes()[:500]),
        "swapped-file": lambda folder: shutil.copy(other / model, folder),
        "swapped-bundle": lambda folder: shutil.copytree(other, folder, dirs_exist_ok=True),
    }
    home.promote(home.register("good"))
    with node_of(home, calm_video) as node:
        node.wait_until_watching()
        for name, spoil in spoilers.items():
            spoil(home.stored(version := home.register(name)))
            home.promote(version)
            refusal = f"v{version.number} was refused"
            node.wait_for(lambda refusal=refusal: refusal in str(node.status()["warnings"]), name)
        node.wait_until_watching()
        node.wait_for_model(home.promote(home.register("mended")))
        assert models_run(node) == ["v1", "v6"]


def test_a_download_over_a_breaking_link_goes_on_where_it_stopped(home, tmp_path):
    ranges = []

    class BreakingLink(BaseHTTPRequestHandler):
        def do_GET(self):
            headers = {
                name: self.headers[name] for name in ("Authorization", "Range") if name in self.headers
            }
            reply = httpx.get(home.server.url + self.path, headers=headers, timeout=120)
            self.send_response(reply.status_code)
            self.send_header("Content-Length", len(reply.content))
            self.end_headers()
            if ".onnx" in self.path:
                ranges.append(self.headers["Range"])
            self.wfile.write(reply.content[: 500 if ".onnx" in self.path and len(ranges) < 3 else None])

    home.promote(home.register("first"))
    with http_server(BreakingLink) as url:
        updater = Updater(home.champion, tmp_path / "models", RegistrySettings(**home.login | {"url": url}))
        for _ in range(3):
            assert updater.active is None
            updater.poll()
            updater.swap(during_alarm=False)
    assert updater.active.bundle_hash == bundle_hash(tmp_path / "first")
    assert ranges == [None, "bytes=500-", "bytes=1000-"]


def test_a_kill_at_any_point_of_an_update_leaves_a_working_node(home, tmp_path, monkeypatch):
    login = RegistrySettings(**home.login)
    monkeypatch.setattr(updater_module, "TRIAL_SECONDS", -1)
    updater = Updater(home.champion, tmp_path / "start", login)
    for name in ("oldest", "old"):
        old = home.promote(home.register(name))
        for _ in range(2):
            updater.poll()
            updater.swap(during_alarm=False)
    new = home.promote(home.register("new"))

    script = Path(__file__).with_name("killed_updates.py")
    subprocess.run([sys.executable, script, home.champion, json.dumps(home.login), tmp_path], check=True)

    booted = []
    for folder in sorted(tmp_path.glob("try-*")):
        updater = Updater(home.champion, folder, login)
        updater.boot()
        booted.append(updater.active.bundle_hash)
        assert len(updater.active.detect(orange_frame(), 0.5)) == 1
        updater.poll()
        updater.swap(during_alarm=False)
        assert (updater.active.bundle_hash, updater.trouble) == (new, None), folder.name
    assert booted == [old] * booted.count(old) + [new] * booted.count(new)
    assert min(booted.count(old), booted.count(new)) > 10


def test_a_node_whose_disk_is_broken_still_gets_its_first_model(home):
    wanted = home.promote(home.register("first"))
    (disk := home.folder / "disk").touch()
    updater = Updater(home.champion, disk / "models", RegistrySettings(**home.login))
    updater.poll()
    updater.swap(during_alarm=False)
    assert updater.active.bundle_hash == wanted
    assert "cannot be stored" in updater.trouble
    disk.unlink()
    updater.poll()
    assert (updater.trouble, (disk / "models" / wanted).exists()) == (None, True)
