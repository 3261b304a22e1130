import numpy as np
import onnx
import pytest
import torch

from minefire.core.bundle import verify_bundle
from minefire.core.errors import MinefireError
from minefire.data.prepare import load_dataset
from minefire.export import bundle
from minefire.export.equalize import equalize
from minefire.export.graph import check_parity, export_onnx
from minefire.export.half import convert_to_fp16, overflows
from minefire.export.inspection import intermediate_tensors
from minefire.export.quantize import convert_to_int8
from minefire.export.rounding import gptq_round
from minefire.runtime.detector import Detector
from minefire.runtime.engines import cpu_engine
from minefire.training.trained import TrainedModel

FRAMES = [np.random.default_rng(0).integers(0, 255, (96, 160, 3), np.uint8)]


@pytest.fixture
def trained(tiny_bundle):
    return TrainedModel.load(tiny_bundle / "training")


def test_shipped_files_are_standard_onnx_and_within_a_point_of_fp32(tiny_bundle):
    precisions = verify_bundle(tiny_bundle).precisions
    assert "fp16" in precisions
    for shipped in precisions.values():
        model = onnx.load(tiny_bundle / shipped.file)
        onnx.checker.check_model(model)
        assert {node.domain for node in model.graph.node} == {""}
        assert shipped.metrics["map50"] >= precisions["fp32"].metrics["map50"] - 0.01


def test_a_graph_that_differs_from_pytorch_is_caught(trained, tiny_bundle):
    engine = cpu_engine(tiny_bundle / "model-fp32.onnx")
    check_parity(trained.network, engine, FRAMES)
    for head in trained.network.heads:
        head.classes.bias.data += 1
    with pytest.raises(MinefireError, match="differs from PyTorch"):
        check_parity(trained.network, engine, FRAMES)


def test_equalizing_changes_the_weights_but_not_the_outputs(tiny_bundle):
    original, equalized = (onnx.load(tiny_bundle / "model-fp32.onnx") for _ in range(2))
    equalize(equalized, FRAMES)
    assert equalized != original
    (before,), (after,) = (
        next(intermediate_tensors(model, ["scores"], FRAMES)) for model in (original, equalized)
    )
    np.testing.assert_allclose(after, before, atol=1e-4)


def test_a_wide_channel_along_a_shortcut_is_scaled_down(trained, tmp_path):
    stage = trained.network.backbone.body.blocks[2]
    with torch.no_grad():
        stage[-1].pw_proj.bn.bias[0] += 3000
    export_onnx(trained.network, 160, tmp_path / "loud.onnx")
    model = onnx.load(tmp_path / "loud.onnx")
    end = next(node.output[0] for node in model.graph.node if node.name.endswith("blocks.2.5/Add"))

    def unevenness():
        peaks = np.abs(next(intermediate_tensors(model, [end], FRAMES))[0]).max((0, 2, 3))
        return peaks.max() / np.median(peaks)

    before = unevenness()
    equalize(model, FRAMES)
    assert unevenness() < before / 4


def test_rounding_weights_together_stays_on_the_grid_and_beats_rounding_each():
    rng = np.random.default_rng(0)
    weight, inputs = rng.normal(size=(2, 8, 27)), rng.normal(size=(2, 27, 500)).cumsum(1)
    step = np.abs(weight).max(-1, keepdims=True) / 64
    rounded = gptq_round(weight, step, inputs @ inputs.mT)
    np.testing.assert_allclose(rounded / step, (rounded / step).round(), atol=1e-9)
    np.testing.assert_allclose(np.abs(rounded).max(-1), np.abs(weight).max(-1))
    together, each = (((one - weight) @ inputs).std() for one in (rounded, (weight / step).round() * step))
    assert together < 0.6 * each


def test_an_overflow_inside_the_fp16_graph_is_caught(trained, tmp_path):
    with torch.no_grad():
        for head in trained.network.heads:
            head.tower[1].weight *= 1000
            head.tower[1].bias += 60_000
            head.classes.weight *= 1000
    export_onnx(trained.network, 160, tmp_path / "full.onnx")
    convert_to_fp16(tmp_path / "full.onnx", tmp_path / "half.onnx")
    assert overflows(tmp_path / "half.onnx", FRAMES)


@pytest.fixture
def export_int8(trained, demo_data, tmp_path, monkeypatch):
    # On 30 `val` images, one box that moves is worth more than the 0.01 that is allowed.
    monkeypatch.setattr(bundle, "MAX_MAP50_LOSS", 0.1)
    return lambda: bundle.export_bundle(trained, load_dataset(demo_data), tmp_path / "out", ["int8"])


def test_int8_ships_and_is_what_a_cpu_runs(export_int8, tmp_path):
    assert list(export_int8().precisions) == ["fp32", "int8"]
    assert Detector.load(tmp_path / "out").precision == "int8"
    sizes = [(tmp_path / f"out/model-{name}.onnx").stat().st_size for name in ("int8", "fp32")]
    assert sizes[0] < 0.4 * sizes[1]


def test_a_precision_that_loses_accuracy_is_not_shipped(export_int8, tmp_path, monkeypatch, caplog):
    def badly_calibrated(source, target, frames):
        convert_to_int8(source, target, [np.full_like(frames[0], 114)])

    monkeypatch.setattr(bundle, "convert_to_int8", badly_calibrated)
    assert list(export_int8().precisions) == ["fp32"]
    assert not (tmp_path / "out" / "model-int8.onnx").exists()
    assert "INT8 is not shipped: it loses" in caplog.text
