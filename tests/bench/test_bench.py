import json
import os
from pathlib import Path

import numpy as np
import pytest

from minefire.bench.comparison.accuracy import _score_peer
from minefire.bench.comparison.context import Bench
from minefire.bench.comparison.rows import Row, format_rows
from minefire.bench.inputs import write_yolo_set
from minefire.data.prepare import load_dataset
from support.blobs import blob_dataset
from support.cli import minefire
from support.workspace import succeeded


@pytest.mark.parametrize(
    ("row", "ratio", "met"),
    [
        (Row("time", "ms", "lower", [1, 2, 90], [5, 6, 7], target_ratio=3), 3, True),
        (Row("time", "ms", "lower", [6], [2], target_ratio=2), 1 / 3, False),
        (Row("speed", "images/s", "higher", [30], [20], target_ratio=2), 1.5, False),
        (Row("never reached", "s", "lower", [], [600], target_ratio=4), None, False),
        (Row("score", "", "higher", [0.4], [0.2], target=0.42), 2, False),
        (Row("false alarms", "%", "lower", [0], [40], target=8), None, True),
    ],
)
def test_a_row_is_judged_by_its_medians(row, ratio, met):
    document = json.loads(json.dumps(row.as_json(), allow_nan=False))
    assert (document["ratio"], document["met"]) == (pytest.approx(ratio), met)
    assert format_rows([row]).splitlines()[2].split()[-1] == ("met" if met else "missed")


def test_the_peer_gets_the_same_boxes(tmp_path):
    samples = blob_dataset(tmp_path / "blobs").split("val")
    write_yolo_set(samples[:1], samples[-1:], ("fire", "smoke"), tmp_path / "set")
    row = np.loadtxt(tmp_path / "set/train/labels/000000.txt")
    assert row == pytest.approx([0, 56 / 320, 72 / 192, 80 / 320, 80 / 192], abs=1e-5)
    assert (tmp_path / "set/val/labels/000000.txt").read_text() == ""


@pytest.mark.parametrize(("shift", "class_id", "map50"), [(0, 0, 1), (60, 0, 0), (0, 1, 0)])
def test_the_peers_boxes_are_scored_against_the_labels(tmp_path, shift, class_id, map50):
    dataset = blob_dataset(tmp_path / "blobs")
    rows = [
        np.reshape([[*box + shift, 0.9, class_id] for box in s.boxes], (-1, 6)) for s in dataset.split("test")
    ]
    bench = Bench(tmp_path, dataset, tmp_path, minutes=1, rounds=1, video=None, given_bundle=None)
    assert _score_peer(bench, lambda *_: rows, tmp_path, "test")["map50"] == map50


def test_bench_without_data_or_a_command_says_what_it_needs():
    done = minefire("bench")
    assert (done.returncode, "Missing option '--data'" in done.stderr) == (2, True)


@pytest.mark.slow
def test_both_sides_are_trained_and_scored_and_the_data_is_untouched(demo_data, tmp_path):
    before = load_dataset(demo_data).digest, sorted(demo_data.rglob("*"))
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db"}
    options = ("--only", "accuracy", "--minutes", 0.1, "--json")
    done = minefire("bench", "--data", demo_data, *options, env=environment, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
    assert not (Path(__file__).parents[2] / "runs/detect").exists()
    score, time = json.loads(succeeded(done))["rows"][:2]
    assert score["ours"]["median"] > 0
    assert score["peer"]["rounds"] == 1  # It was scored. In six seconds it may learn nothing.
    assert time["peer"]["median"] >= 6
    assert (load_dataset(demo_data).digest, sorted(demo_data.rglob("*"))) == before
