from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from minefire.data.clips import Clip
from minefire.data.dataset import Dataset, Sample
from minefire.pipeline.data import save_clips
from minefire.pipeline.inventory import check_inventory, extend_inventory, reset_inventory
from minefire.pipeline.scaffold import make_workspace, profile_params
from minefire.pipeline.settings import load_params


def images(numbers, source="site", boxes=2):
    corners, ids = np.ones((boxes, 4), np.float32), np.zeros(boxes, np.int64)
    return tuple(
        Sample(Path(f"{n}.jpg"), 9, 9, corners, ids, (True, True), "train", str(n), source, 0.5, f"{n:016}")
        for n in numbers
    )


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Checks one version of the data as the validate stage does, and returns its problems."""
    monkeypatch.chdir(tmp_path)
    make_workspace(tmp_path, profile_params("cpu", ["site"]))
    params = load_params(tmp_path / "params.yaml")

    def check(samples, accept=False):
        dataset = Dataset(("fire", "smoke"), samples)
        if accept:
            reset_inventory(params, dataset)
        if not (problems := check_inventory(params, dataset)):
            extend_inventory(params, dataset)
        return " ".join(problems)

    return check


def test_new_images_do_not_make_up_for_lost_ones(run):
    assert not run(images(range(100)))
    assert "site: 25 of 100 images have vanished" in run(images(range(25, 200)))
    assert not run(images(range(25, 200)), accept=True)


def test_small_losses_are_said_and_add_up(run, caplog):
    run(images(range(100)))
    assert not run(images(range(2), boxes=1) + images(range(2, 100)))
    assert "2 of 100 images have lost fire boxes, such as 0.jpg" in caplog.text
    assert "3 of 100 images have lost fire boxes" in run(images(range(3), boxes=1) + images(range(3, 100)))


def test_images_may_move_and_drafts_may_go(run):
    drafts = tuple(replace(sample, model_labelled=True) for sample in images(range(10, 20)))
    run(images(range(10)) + drafts)
    assert not run(images(range(10), source="renamed"))


def test_the_collector_may_withdraw_frames_but_its_folder_may_not_vanish(run):
    Path("data/fleet").mkdir(parents=True)
    run(images(range(10)) + images(range(10, 30), source="fleet"))
    assert not run(images(range(10)) + images(range(10, 20), source="fleet"))
    Path("data/fleet").rmdir()
    assert "fleet: 10 of 10 images have vanished" in run(images(range(10)))


def test_one_lost_clip_stops_the_run(run):
    save_clips({"a": Clip(Path("belt.mp4"), "fire", "belt")})
    run(images(range(10)))
    save_clips({})
    assert "1 of 1 fire clips have vanished, such as belt.mp4" in run(images(range(10)))
