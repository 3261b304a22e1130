"""Files that Ultralytics itself wrote, against what its own `predict` finds."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from minefire.core.boxes import box_iou
from minefire.core.bundle import verify_bundle
from minefire.core.errors import MinefireError
from minefire.core.telemetry import TELEMETRY_OFF
from minefire.data.demo.generate import generate_demo
from minefire.importer.bundle import import_bundle
from minefire.models.catalogue import recipe_for
from minefire.models.detectors import build_model
from minefire.models.ultralytics_checkpoint import read_checkpoint
from minefire.models.weights import load_starting_weights
from minefire.runtime.detector import Detector
from minefire.synthetic.scene import CLASSES, draw_scene
from support.cli import minefire

LABELS = ("smoke", "person", "fire")  # For the checkpoints' Smoke, person and flame
ALL = {"classes": ("fire", "smoke", "person"), "quiet_classes": ("person",)}
FRAME = cv2.resize(draw_scene(CLASSES, np.random.default_rng(0))[0], (160, 160))
slow = pytest.mark.slow


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ultralytics")
    cv2.imwrite(folder / "frame.png", FRAME)
    environment = os.environ | TELEMETRY_OFF | {"YOLO_CONFIG_DIR": str(folder)}
    subprocess.run([sys.executable, Path(__file__).with_name("yolo.py"), folder], env=environment, check=True)
    return folder


@slow
@pytest.mark.parametrize(
    "name",
    [
        *("yolov5nu.pt", "yolov8n.pt", "yolov9t.pt", "yolo11n.pt", "yolo26n.pt"),
        *("fixed.onnx", "dynamic.onnx", "nms-free.onnx"),
    ],
)
def test_the_bundle_finds_what_ultralytics_does(written, name, tmp_path):
    import_bundle(written / name, tmp_path / "bundle", **ALL)
    detector = Detector.load(tmp_path / "bundle")
    detector.check_probes()
    expected = json.loads((written / f"{name}.json").read_text())[:3]
    assert len({round(row[4], 3) for row in expected}) > 1  # The scores depend on the picture.
    found = detector(FRAME, min_score=0.1)
    assert (*found.boxes[0], found.scores[0]) == pytest.approx(expected[0][:5], rel=2e-3, abs=1e-3)
    for *box, score, class_id in expected:
        # Ultralytics keeps only a cell's best class, so here a stronger box of the same class can win NMS.
        same = found.where(found.class_ids == detector.classes.index(LABELS[int(class_id)]))
        overlap = box_iou(same.boxes, np.float32([box]))[:, 0]
        is_equal = (abs(same.scores - score) < 1e-3) & (overlap > 0.995)
        assert is_equal.any() or ((same.scores > score) & (overlap > 0.7)).any()
    assert detector(FRAME[:50], min_score=0.01).boxes[:, 3].max() <= 50


@slow
@pytest.mark.parametrize("name", ["yolov8n.pt", "fixed.onnx"])
def test_classes_can_be_dropped_and_merged(written, name, tmp_path):
    import_bundle(written / name, tmp_path / "all", **ALL)
    merged = import_bundle(written / name, tmp_path / "one", class_map={"person": "drop", "0": "fire"})
    assert merged.classes == ("fire",)
    each, one = (Detector.load(tmp_path / folder)(FRAME, min_score=0.1) for folder in ("all", "one"))
    assert one.scores[0] == pytest.approx(each.scores[each.class_ids < 2].max())


@slow
@pytest.mark.parametrize(
    ("name", "options", "complaint"),
    [
        ("yolov8n.pt", {}, "--map person=CLASS"),
        (
            "fixed.onnx",
            {"class_map": dict.fromkeys("012", "drop")},
            "none of its classes maps to fire or smoke",
        ),
        ("fixed.onnx", ALL | {"image_size": 320}, "fixed at 160×160"),
        ("with-nms.onnx", ALL, "NMS built in"),
        ("segment.pt", ALL, "the layer 'Segment'"),
        ("relu.pt", ALL, "is ReLU, not SiLU"),
    ],
)
def test_what_cannot_be_imported_truly_is_refused(written, name, options, complaint, tmp_path):
    with pytest.raises(MinefireError, match=complaint):
        import_bundle(written / name, tmp_path / "bundle", **options)
    assert not list(tmp_path.iterdir())


@slow
@pytest.mark.parametrize("name", ["yolov8n.pt", "fixed.onnx"])
def test_with_data_the_command_scores_each_precision(written, name, tmp_path):
    generate_demo(tmp_path / "data", images=21, seed=0)
    options = ("--data", tmp_path / "data", "--map", "person=drop", "--image-size", 160)
    done = minefire("import", written / name, "--out", tmp_path / "bundle", *options)
    assert done.returncode == 0, done.stderr
    manifest = verify_bundle(tmp_path / "bundle")
    assert (manifest.classes, manifest.preprocessing.size) == (("fire", "smoke"), 160)
    assert [name for name, each in manifest.precisions.items() if "map50" in each.metrics] == [
        "fp32",
        "fp16",
        "int8",
    ]


@slow
@pytest.mark.parametrize("name", ["yolo11n", "yolo26n"])
def test_a_peer_that_starts_from_a_checkpoint_computes_what_it_did(written, name):
    network = build_model(recipe_for(name), len(LABELS)).network.eval()
    load_starting_weights(network, str(written / f"{name}.pt"))
    with torch.no_grad():
        boxes, scores = network.detect(torch.from_numpy(FRAME).permute(2, 0, 1).flip(0)[None] / 255)
    *box, score, _ = json.loads((written / f"{name}.pt.json").read_text())[0]
    assert scores.max() == pytest.approx(score, abs=1e-3)
    assert boxes[0, scores[0].amax(1).argmax()].clamp(0, 160).tolist() == pytest.approx(box, abs=0.1)


@slow
@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("yolov9m", ("backbone.", "neck.", "head.class")),
        ("ppl-yolo-fc", ("neck.top", "neck.bottom", "head.class")),
    ],
)
def test_the_first_papers_models_start_from_yolov9m(written, name, parts):
    network = build_model(recipe_for(name, switches={"pgi": False}), len(LABELS)).network
    before = {key: weight.clone() for key, weight in network.named_parameters() if weight.ndim > 1}
    load_starting_weights(network, str(written / "yolov9m.pt"))
    kept = [key for key, weight in before.items() if torch.equal(weight, network.get_parameter(key))]
    assert not [key for key in kept if key.startswith(parts)]
    with pytest.raises(MinefireError, match="tensors fit this model"):
        load_starting_weights(network, str(written / "yolo11n.pt"))


class Touch:
    """Unpickling it in the usual way creates a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return shutil.copyfile, (__file__, str(self.path))


def test_nothing_in_a_pickle_runs(tmp_path):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 1))
    model.yaml, model.names, model.extra = {}, ["fire"], Touch(tmp_path / "ran")
    torch.save({"model": model}, tmp_path / "model.pt")
    assert torch.equal(read_checkpoint(tmp_path / "model.pt").weights["0.weight"], model[0].weight)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["model.pt", "model.onnx", "model.engine"])
@pytest.mark.parametrize("content", [b"", b"<html>Sign in</html>"])
def test_a_file_that_is_no_model_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(MinefireError, match=f"{name}: not a"):
        import_bundle(tmp_path / name, tmp_path / "bundle")
