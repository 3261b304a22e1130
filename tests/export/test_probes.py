"""Probe frames show nothing of the site, and a broken model or engine fails them."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from minefire.core.errors import MinefireError
from minefire.core.images import read_image
from minefire.core.letterbox import resize_long_side
from minefire.data.prepare import load_dataset
from minefire.export.bundle import export_bundle
from minefire.runtime.detector import Detector
from minefire.runtime.engines import OnnxRuntime
from minefire.training.trained import TrainedModel

FAULTS = {
    "scores nothing": lambda run, image: (run(image)[0], run(image)[1] * 0),
    "scores a third": lambda run, image: (run(image)[0], run(image)[1] / 3),
    "loses one class": lambda run, image: (run(image)[0], run(image)[1] * np.float32([1, 0])),
    "scores everything": lambda run, image: (run(image)[0], np.ones_like(run(image)[1])),
    "shrinks its boxes": lambda run, image: (run(image)[0] / 4, run(image)[1]),
    "reads a blank frame": lambda run, image: run(image * 0),
    "reads it upside down": lambda run, image: run(image[:, ::-1].copy()),
}


class FaultyEngine(OnnxRuntime):
    def run(self, image):
        return self.fault(super().run, image)


@pytest.fixture(scope="module")
def weak_bundle(tiny_bundle, demo_data, tmp_path_factory):
    """Of other classes, with scores that stay far below any threshold."""
    trained, dataset = TrainedModel.load(tiny_bundle / "training"), load_dataset(demo_data)
    with torch.no_grad():
        for head in trained.network.heads:
            head.classes.bias -= 9
    classes, folder = ("spark", "person"), tmp_path_factory.mktemp("weak") / "bundle"
    export_bundle(
        replace(trained, classes=classes), replace(dataset, classes=classes), folder, ["fp32"], ["person"]
    )
    return folder


def test_no_probe_frame_is_an_image_of_the_data_set(tiny_bundle, demo_data):
    images = np.array([resize_long_side(read_image(path), 160) for path in demo_data.rglob("*.jpg")], float)
    probes = list(tiny_bundle.glob("*.jpg"))
    assert probes
    for probe in probes:
        assert np.abs(images - read_image(probe)).mean((1, 2, 3)).min() > 4


def test_a_model_that_finds_nothing_in_generated_scenes_still_gets_a_probe_for_each_class(weak_bundle):
    probes = Detector.load(weak_bundle).manifest.probes
    expected = [detection for probe in probes for detection in probe.detections]
    assert sorted(each.label for each in expected) == ["person", "spark"]
    assert max(each.score for each in expected) < 0.01


@pytest.mark.parametrize("bundle", ["tiny_bundle", "weak_bundle"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_engine_fails_the_probes(bundle, fault, request):
    sound = Detector.load(request.getfixturevalue(bundle), precision="fp32")
    sound.check_probes()
    engine = FaultyEngine(sound.folder / "model-fp32.onnx")
    engine.fault = FAULTS[fault]
    with pytest.raises(MinefireError, match="does not find what it should"):
        Detector(sound.folder, sound.manifest, "fp32", engine).check_probes()


def test_a_quiet_class_is_detected_but_has_no_alarm_threshold(weak_bundle):
    manifest = Detector.load(weak_bundle).manifest
    assert (list(manifest.thresholds), list(manifest.alarm_thresholds)) == (["spark", "person"], ["spark"])
