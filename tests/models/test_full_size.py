"""Both papers' models at their own width, input size and optimiser."""

import numpy as np
import pytest
import torch

from minefire.data.prepare import load_dataset
from minefire.export.graph import check_parity, export_onnx
from minefire.export.half import convert_to_fp16, overflows
from minefire.models.catalogue import recipe_for
from minefire.models.detectors import build_model
from minefire.runtime.engines import OnnxRuntime
from minefire.training.batches import TrainingBatches, collate, network_input
from minefire.training.hardware import set_up_hardware
from minefire.training.learner import Learner

STEPS = 2


@pytest.mark.slow
@pytest.mark.parametrize(("name", "size"), [("ppl-yolo-fc", 640), ("capan", 512)])
def test_it_trains_and_exports_to_fp16(name, size, demo_data, tmp_path):
    torch.manual_seed(0)
    recipe = recipe_for(name, batch_size=2, weights="scratch")
    samples = [sample for sample in load_dataset(demo_data).split("train") if len(sample.boxes)][:2]
    batches = TrainingBatches(samples, recipe)
    pixels, targets = collate([batches[draw] for draw in batches.draws(1)[0]])
    assert pixels.shape == (2, size, size, 3)

    learner = Learner(build_model(recipe, 2), recipe, set_up_hardware())
    for _ in range(STEPS):
        assert sum(learner.step(pixels, targets, lr_factor=0.1).values()) > 0
    # These start at zero and have no weight decay, so only the loss can have moved them.
    norms = [layer for layer in learner.network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    assert np.mean([bool(layer.bias.any()) for layer in norms]) > 0.9

    # After so few steps, BatchNorm's running statistics are not yet those of the images.
    network = learner.network.cpu()
    torch.optim.swa_utils.update_bn([network_input(pixels)], network)
    full, half = tmp_path / "fp32.onnx", tmp_path / "fp16.onnx"
    export_onnx(network, size, full)
    convert_to_fp16(full, half)
    frame = np.ascontiguousarray(pixels[0].numpy()[..., ::-1])
    check_parity(network, OnnxRuntime(full), [frame])

    assert half.stat().st_size < 0.52 * full.stat().st_size
    assert not overflows(half, [frame])
    (boxes, scores), (half_boxes, half_scores) = (OnnxRuntime(path).run(frame[None]) for path in (full, half))
    assert np.median(np.abs(half_boxes - boxes)) < 0.5
    np.testing.assert_allclose(half_scores, scores, atol=0.01)
