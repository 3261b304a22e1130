"""A `minefire-nano` that release 8fc0689 trained and exported."""

import numpy as np
import pytest
import torch

from minefire.core.bundle import read_manifest
from minefire.core.images import read_image
from minefire.core.letterbox import letterbox
from minefire.data.prepare import load_dataset
from minefire.export.bundle import export_bundle
from minefire.export.graph import PixelsToBoxes
from minefire.runtime.detector import Detector
from minefire.runtime.engines import OnnxRuntime
from minefire.training.trained import TrainedModel


@pytest.fixture
def released(shared_data):
    folder = shared_data.parent / "released" / "8fc0689-nano"
    if not folder.is_dir():
        pytest.skip("the released bundle is not in ../shared/released")
    return folder


def test_it_gives_the_detections_that_the_release_recorded(released):
    detector = Detector.load(released, precision="fp32")
    detector.check_probes()
    for probe in detector.manifest.probes[:2]:
        (expected,) = probe.detections
        found = next(
            each for each in detector(read_image(released / probe.file)) if each.label == expected.label
        )
        assert (found.score, *found.box) == pytest.approx((expected.score, *expected.box), abs=0.01)


def test_its_training_weights_load_and_compute_what_its_graph_does(released):
    network = PixelsToBoxes(TrainedModel.load(released / "training").network)
    frame = letterbox(read_image(released / "probe-0.jpg"), 320, 32).pixels[None]
    with torch.no_grad():
        boxes, scores = network(torch.from_numpy(frame))
    released_boxes, released_scores = OnnxRuntime(released / "model-fp32.onnx").run(frame)
    np.testing.assert_allclose(boxes[0], released_boxes, atol=0.02)
    np.testing.assert_allclose(scores[0], released_scores, atol=1e-4)


@pytest.mark.slow
def test_exported_again_it_ships_int8_within_a_point_and_the_same_thresholds(released, shared_data, tmp_path):
    trained, before = TrainedModel.load(released / "training"), read_manifest(released)
    after = export_bundle(trained, load_dataset(shared_data / "fire-bench"), tmp_path / "bundle", ["int8"])
    assert after.thresholds == before.thresholds
    assert after.precisions["int8"].metrics["map50"] > before.precisions["fp32"].metrics["map50"] - 0.01
