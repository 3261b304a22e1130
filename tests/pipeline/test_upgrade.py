"""Release 0.1.0, taken from git's history, fills a workspace. Today's code must carry on with it."""

import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from minefire.core.bundle import bundle_hash
from minefire.data.dataset import Dataset
from minefire.registry.store import Registry
from minefire.runtime.detector import Detector
from support.cli import minefire
from support.node import demo_video
from support.workspace import NANO, dvc, set_params, small_workspace, succeeded

pytestmark = pytest.mark.slow

RELEASE = "8fc0689"


def released_code(folder):
    command = ["git", "-C", Path(__file__).parents[2], "archive", RELEASE]
    archive = subprocess.run(command, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"this checkout's history does not reach {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="fully_trusted")
    return os.environ | {"PYTHONPATH": str(folder)}


def splits(workspace):
    return {s.sha256: s.split for s in Dataset.load(workspace / "outputs/dataset/dataset.json").samples}


def test_an_old_workspace_opens_whole_and_goes_on(tmp_path, demo_data, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Python would import the checkout from the working folder.
    old, site = released_code(tmp_path / "code"), tmp_path / "site"
    small_workspace(site, demo_data, environment=old, training={"from_champion": True})
    demo_video(site / "clips/fire/belt.mp4", "fire")
    succeeded(dvc("repro", cwd=site, env=old))
    listed = succeeded(minefire("registry", "list", "--json", cwd=site, env=old))
    graph, old_splits = (site / "dvc.yaml").read_text(), splits(site)

    assert json.loads(succeeded(minefire("registry", "list", "--json", cwd=site))) == json.loads(listed)
    registry = Registry.embedded("minefire", site)
    registry.download(registry.get("champion"), tmp_path / "champion")
    assert bundle_hash(tmp_path / "champion") == bundle_hash(site / "outputs/bundles/minefire-nano")
    champion = Detector.load(tmp_path / "champion")
    assert champion.manifest.format_version == 1
    champion.check_probes()

    set_params(site, candidates={"minefire-nano": NANO | {"epochs": 1}})
    done = minefire("run", cwd=site)
    succeeded(done)
    assert "starts from the champion, version 1" in done.stderr
    assert "Replaying 1 clips" in done.stderr
    assert "has no `verifier` stage" in done.stderr
    assert (
        json.loads((site / "outputs/metrics/minefire-nano.json").read_text())["val_clips"]["fire_clips"] == 1
    )
    assert registry.get(2).tags["compared_with"] == "1"
    assert ((site / "dvc.yaml").read_text(), splits(site)) == (graph, old_splits)

    succeeded(minefire("registry", "restore", "1", "--out", tmp_path / "then", cwd=site))
    assert splits(tmp_path / "then") == old_splits
    set_params(tmp_path / "then", candidates={"minefire-nano": NANO | {"epochs": 1}})
    succeeded(dvc("repro", "train", cwd=tmp_path / "then"))
