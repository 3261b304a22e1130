"""Ways in which a worse model could reach the nodes. Each test begins where the last one ended."""

import contextlib
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from minefire.core.bundle import read_manifest
from minefire.data.dataset import Dataset
from minefire.pipeline.inventory import extend_inventory
from minefire.pipeline.settings import load_params
from minefire.registry.store import Registry
from minefire.registry.tracking import finished_run
from support.cli import minefire
from support.workspace import NANO, OPEN_GATE, dvc, small_workspace, succeeded

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory, demo_data):
    """A workspace in git, whose first run was an experiment."""
    root = tmp_path_factory.mktemp("accidents")
    site = small_workspace(
        root / "site",
        shutil.copytree(demo_data, root / "labelled"),
        candidates={"minefire-nano": NANO | {"epochs": 1}},
        alarms={"classes": {"smoke": True}},
        gate=OPEN_GATE | {"min_map50": 0},
    )
    succeeded(dvc("config", "--unset", "core.no_scm", cwd=site))
    for command in (
        "init",
        "config user.name Test",
        "config user.email a@example.com",
        "add .",
        "commit -m Start",
    ):
        subprocess.run(["git", *command.split()], check=True, capture_output=True, cwd=site)
    succeeded(dvc("exp", "run", "--name", "trial", "-S", "alarms.classes.smoke=false", cwd=site))
    return site


def test_an_experiment_is_tracked_and_moves_nothing(site):
    registry = Registry.embedded("minefire", site)
    assert (registry.versions(), registry.aliases()) == ([], {})
    assert not (site / "state/accepted.json").exists()
    run = registry.client.get_run(finished_run(registry, "dvc_experiment", "trial"))
    assert "exported_val_map50" in run.data.metrics
    assert read_manifest(site / "outputs/bundles/minefire-nano").quiet_classes == ("smoke",)

    # DVC leaves the experiment's settings in the workspace, where the next scheduled run finds them.
    succeeded(dvc("repro", cwd=site))
    assert [version.verdict for version in registry.versions()] == ["awaiting approval"]


def test_lost_images_stop_a_run_that_skips_validation_until_they_are_accepted(site):
    """As after a folder came and went: DVC has seen the remaining data before, and does not check it."""
    dataset = Dataset.load(site / "outputs/dataset/dataset.json")
    extra = tuple(replace(dataset.samples[0], source="extra", sha256=f"{n:016}") for n in range(30))
    with contextlib.chdir(site):
        extend_inventory(load_params(Path("params.yaml")), replace(dataset, samples=dataset.samples + extra))

    done = dvc("repro", cwd=site)
    assert done.returncode != 0
    assert "extra: 30 of 30 images have vanished" in done.stderr
    assert "30 of 30" in succeeded(minefire("data", "accept", cwd=site))
    succeeded(dvc("repro", "--single-item", "publish", cwd=site))


def test_emptied_labels_are_not_fit_to_train_on(site):
    for labels in sorted((site.parent / "labelled/train/labels").iterdir())[::4]:
        labels.write_text("")
    done = dvc("repro", cwd=site)
    assert done.returncode != 0
    assert re.search(r"labelled: \d+ of \d+ images have lost fire boxes", done.stderr)
    assert "minefire data accept" in (site / "outputs/validation/report.html").read_text()
    assert "train@" not in done.stdout
