"""The catalogue's settings, switches and costs."""

import json
import subprocess
import sys

import pytest
import torch
from typer.testing import CliRunner

from minefire.cli.main import app
from minefire.core.errors import MinefireError
from minefire.models.catalogue import recipe_for
from minefire.models.cost import measure_cost
from minefire.models.detectors import build_model
from support.targets import targets_for


@pytest.fixture(scope="module")
def listed():
    result = CliRunner().invoke(app, ["models", "--json"], catch_exceptions=False)
    return {row["name"]: row for row in json.loads(result.stdout)}


def test_all_fifteen_are_listed(listed):
    assert set(listed) >= {
        *("minefire-nano", "ppl-yolo-fc", "yolov9m", "capan", "fcos", "faster-rcnn", "ssd", "efficientdet"),
        *("yolov3", "yolov4", "yolov5m", "yolov7", "yolov8m", "yolo11n", "yolo26n"),
    }
    assert all(0 < row["params"] <= row["training_params"] and row["gflops"] > 0 for row in listed.values())


def test_yolov9m_costs_what_the_papers_say_and_ppl_yolo_fc_less(listed):
    baseline = listed["yolov9m"]
    assert (baseline["training_params"], baseline["training_gflops"]) == pytest.approx(
        (32.55e6, 130.72), 1e-3
    )
    assert (baseline["params"], baseline["gflops"]) == pytest.approx((20.0e6, 76.3), 1e-2)
    for figure in ("params", "gflops", "training_params", "training_gflops"):
        assert listed["ppl-yolo-fc"][figure] < baseline[figure]


@pytest.mark.parametrize(
    ("name", "millions"), [("yolov4", 64.4), ("yolov7", 36.9), ("efficientdet", 3.9), ("faster-rcnn", 41.8)]
)
def test_peers_composed_here_are_as_large_as_their_originals(listed, name, millions):
    # The published figures are for COCO's classes, which need a slightly larger head.
    assert listed[name]["params"] / 1e6 == pytest.approx(millions, 0.04)


def test_the_papers_hyperparameters():
    def settings(name):
        recipe = recipe_for(name)
        return recipe.image_size, recipe.batch_size, recipe.epochs, recipe.learning_rate, recipe.schedule

    assert settings("ppl-yolo-fc") == settings("yolov9m") == (640, 8, 300, 0.001, "cosine")
    assert settings("capan") == settings("fcos") == (512, 16, 100, 0.01, "linear")
    first = recipe_for("ppl-yolo-fc")
    assert (first.optimizer, first.momentum, first.weight_decay, first.patience) == ("sgd", 0.937, 0.005, 100)


def weight_shapes(name, **switches):
    with torch.device("meta"):
        network = build_model(recipe_for(name, width=0.25, switches=switches), 2).network
    return {(name, weight.shape) for name, weight in network.named_parameters()}


@pytest.mark.parametrize(
    ("name", "switch", "value", "part"),
    [
        ("ppl-yolo-fc", "pp_lcnet", False, "backbone."),
        ("ppl-yolo-fc", "fc_attention", False, "backbone.attention."),
        ("ppl-yolo-fc", "carafe", False, "neck.enlarge."),
        ("ppl-yolo-fc", "pgi", False, "auxiliary."),
        ("capan", "eca", "none", "neck.attention."),
        ("capan", "dfl", False, "head.edges."),
        ("capan", "narrow_backbone", True, ("backbone.", "neck.laterals.")),
        ("fcos", "neck", "pan", "neck."),
    ],
)
def test_a_switch_changes_one_part(name, switch, value, part):
    changed = weight_shapes(name) ^ weight_shapes(name, **{switch: value})
    assert changed
    assert all(weight.startswith(part) for weight, _ in changed)


def test_mpdiou_changes_the_box_loss_alone():
    def terms(mpdiou):
        torch.manual_seed(0)
        model = build_model(recipe_for("yolov9m", width=0.125, switches={"mpdiou": mpdiou, "pgi": False}), 2)
        return model.loss(model.network, torch.rand(2, 3, 64, 64), targets_for([(0, 4, 4, 50, 30)], []))

    with_it, without = terms(True), terms(False)
    assert [name for name in without if with_it[name] != without[name]] == ["box"]


def test_cost_grows_with_the_square_of_the_size():
    small, large = (measure_cost(recipe_for("yolov4", image_size=size), 2) for size in (64, 128))
    assert (large.params, large.gflops) == (small.params, pytest.approx(4 * small.gflops))


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"switches": {"eca": "IV"}}, "eca: Input should be 'none', 'I', 'II' or 'III'"),
        ({"switches": {"neck": True}}, "neck: Input should be 'fpn', 'pan' or 'capan'"),
        ({"switches": {"neck": "fpn"}}, "the neck `fpn` has no ECA"),
        ({"switches": {"partly_frozen": True}, "weights": "scratch"}, "would keep random weights"),
    ],
)
def test_switches_that_make_no_sense_are_refused(overrides, words):
    with pytest.raises(MinefireError, match=words):
        build_model(recipe_for("capan", **overrides), 2)


def test_a_width_that_attention_cannot_split_is_refused():
    with pytest.raises(MinefireError, match=r"`width` of 1\.6"):
        build_model(recipe_for("yolo11n", width=1.6), 2)


ULTRALYTICS_CHECK = """
import os, sys, cv2, numpy, torch
from PIL import Image
from minefire.models.catalogue import recipe_for
from minefire.models.cost import measure_cost

for name in ("minefire-nano", "capan", "fcos"):
    measure_cost(recipe_for(name), 2)
assert "ultralytics" not in sys.modules

def state():
    return dict(os.environ), cv2.getNumThreads(), Image.open, torch.save, numpy.get_printoptions()

cv2.setNumThreads(2)
before = state()
measure_cost(recipe_for("yolo11n"), 2)
assert state() == before
assert not sys.modules["ultralytics.utils"].ONLINE
"""


def test_only_yolos_import_ultralytics_and_it_leaves_no_trace(tmp_path):
    environment = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", ULTRALYTICS_CHECK],
        env=environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert not list(tmp_path.rglob("*ltralytics*"))
