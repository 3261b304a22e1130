import resource
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import mlflow.pyfunc
import pytest

from minefire.core.bundle import bundle_hash
from minefire.core.errors import MinefireError, TransientError
from minefire.registry.aliases import promote
from minefire.registry.migrate import migrate
from minefire.registry.store import Registry
from minefire.registry.tracking import log_metrics
from minefire.registry.versions import register_bundle
from support.bundles import orange_frame
from support.servers import free_port


def test_registering_is_idempotent_and_puts_lost_files_back(registry, bundle, store, tmp_path):
    folder = bundle("only")
    first = register_bundle(registry, folder)
    shutil.rmtree(store / "mlartifacts" / registry.name)
    assert register_bundle(registry, folder) == first
    assert len(registry.versions()) == 1
    registry.download(first, tmp_path / "fetched")
    assert bundle_hash(tmp_path / "fetched") == bundle_hash(folder)


def test_a_registry_whose_making_was_cut_short_is_made_again(tmp_path):
    make = "from minefire.registry.store import Registry; Registry.open('site', create=True).versions()"
    small_disk = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (300_000, 300_000))
    done = subprocess.run(
        [sys.executable, "-Bc", make], cwd=tmp_path, preexec_fn=small_disk, capture_output=True
    )
    assert b"MinefireError: " + bytes(tmp_path / "mlflow.db") in done.stderr
    assert Registry.embedded("site", tmp_path, create=True).versions() == []


def test_mlflow_runs_a_version(registry, bundle, monkeypatch):
    register_bundle(registry, bundle("only"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", registry.uri)
    model = mlflow.pyfunc.load_model(f"models:/{registry.name}/1")
    found = [{"label": "fire", "score": 0.9, "box": [100, 60, 180, 140]}]
    assert model.predict(orange_frame()) == [found]
    assert model.predict([orange_frame(), orange_frame((0, 0, 0, 0))]) == [found, []]


def test_swapped_files_are_refused(registry, bundle, store, tmp_path):
    version = register_bundle(registry, bundle("registered"))
    stored = next(store.glob(f"mlartifacts/*/{version.run_id}/**/bundle"))
    shutil.copytree(bundle("swapped"), stored, dirs_exist_ok=True)
    with pytest.raises(MinefireError, match="not those that were registered"):
        registry.download(version, tmp_path / "fetched")
    assert not (tmp_path / "fetched").exists()


def test_a_download_leaves_a_users_folder_alone(registry, bundle, tmp_path):
    version = register_bundle(registry, bundle("only"))
    with pytest.raises(MinefireError, match="not a bundle"):
        registry.download(version, tmp_path)
    assert (tmp_path / "only/manifest.json").exists()


def test_a_copied_store_uses_its_own_artifacts(registry, bundle, store, tmp_path):
    register_bundle(registry, bundle("before"))
    copy = Registry.embedded(registry.name, shutil.copytree(store, tmp_path / "copy"))
    shutil.rmtree(store / "mlartifacts" / registry.name)
    register_bundle(copy, bundle("after"))
    assert [copy.has_files(version) for version in copy.versions()] == [True, True]
    assert not (store / "mlartifacts" / registry.name).exists()


def test_moving_keeps_numbers_curves_and_aliases(registry, bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    curve = [{"epoch": 1, "loss": 2.0}, {"epoch": 2, "loss": 1.0}]
    for name in "abc":
        last = register_bundle(registry, bundle(name), lambda run_id: log_metrics(registry, run_id, curve))
    promote(registry, last, "Better.")
    registry.client.delete_model_version(registry.name, "2")

    target = Registry(f"{registry.name}-moved", registry.uri, registry.folder)
    migrate(registry, target)
    assert [(v.number, v.tags) for v in target.versions()] == [
        (v.number, v.tags) for v in registry.versions()
    ]
    champion = target.get("champion")
    assert [point.value for point in target.client.get_metric_history(champion.run_id, "loss")] == [2, 1]
    target.download(champion, tmp_path / "fetched")
    with pytest.raises(MinefireError, match="has moved"):
        Registry.open(registry.name)


def test_a_server_that_is_down_is_worth_a_retry_and_its_password_stays_hidden(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    uri = f"http://admin:hunter2@127.0.0.1:{free_port()}"
    with pytest.raises(TransientError) as caught, Registry.open("minefire", uri) as registry:
        registry.versions()
    assert "127.0.0.1" in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_reading_makes_no_store(tmp_path):
    with pytest.raises(MinefireError, match="no registry here"):
        Registry.embedded("minefire", tmp_path)
    assert not any(tmp_path.iterdir())


def test_an_mlflow_2_server_is_refused_by_name(tmp_path):
    """Stands in for one with the only answer that is asked for."""
    (tmp_path / "version").write_text("2.22.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(MinefireError, match=r"runs MLflow 2\.22\.1, and minefire needs 3"):
            Registry.open("minefire", f"http://127.0.0.1:{server.server_port}").versions()
