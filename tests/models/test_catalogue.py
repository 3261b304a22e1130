"""What every model must do, at a small width."""

import numpy as np
import pytest
import torch
from torch import nn

from minefire.export.graph import check_parity, export_onnx
from minefire.models.catalogue import CATALOGUE, recipe_for
from minefire.models.detectors import build_model
from minefire.runtime.engines import OnnxRuntime, cpu_engine
from support.targets import targets_for

SIZE = 64
BOXES = [(0, 6, 8, 38, 40), (1, 30, 4, 90, 60), (0, 70, 40, 73, 43)]


def small_model(name):
    torch.manual_seed(0)
    switches = {"narrow_backbone": True} if "narrow_backbone" in CATALOGUE[name].recipe.switches else {}
    return build_model(
        recipe_for(name, width=0.125, image_size=SIZE, weights="scratch", switches=switches), 2
    )


def blotches(count, height, width):
    """Unlike plain noise, they look different from cell to cell at every level."""
    coarse = torch.rand(count, 3, height // 16, width // 16, generator=torch.Generator().manual_seed(1))
    return nn.functional.interpolate(coarse, (height, width), mode="bilinear")


def learn_from(model, targets, width):
    model.network.train().zero_grad()
    images = blotches(2, SIZE, width).contiguous(memory_format=torch.channels_last)
    with torch.autocast("cpu", torch.bfloat16):
        terms = model.loss(model.network, images, targets)
    assert all(term.isfinite() and term.ndim == 0 for term in terms.values())
    sum(terms.values()).backward()
    gradients = [weight.grad for weight in model.network.parameters()]
    assert all(gradient is not None and gradient.isfinite().all() for gradient in gradients)
    assert any(weight.grad.any() for weight in model.network.backbone.parameters())
    return terms


def settled(network):
    """An untrained BatchNorm lets the signal die out, and any two graphs then agree."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        network.train()(blotches(4, 160, 160))
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.running_var += 0.1 * layer.running_var.mean()  # Or rounding errors grow with depth.
    return network.eval()


@pytest.fixture(scope="module", params=CATALOGUE)
def model(request):
    model = small_model(request.param)
    model.network.to(memory_format=torch.channels_last)
    return model


def test_every_weight_gets_a_finite_gradient_in_bfloat16(model):
    assert all(term > 0 for term in learn_from(model, targets_for(BOXES, []), width=96).values())


def test_images_without_boxes_teach_background(model):
    terms = learn_from(model, targets_for([], []), width=SIZE)
    assert terms["class"] > 0
    assert terms["box"] == 0


def test_an_unlabelled_class_is_not_background(model):
    def class_loss(labelled):
        torch.manual_seed(0)
        with torch.no_grad():
            terms = model.loss(
                model.network.train(), blotches(2, 64, 64), targets_for([], [], labelled=labelled)
            )
        return terms["class"].item()

    assert class_loss((False, False)) == pytest.approx(0, abs=1e-5)
    assert 1e-5 < class_loss((True, False)) < class_loss((True, True))


def test_the_export_matches_pytorch_at_other_sizes_than_it_was_traced_at(model, tmp_path):
    network, path = settled(model.network), tmp_path / "model.onnx"
    export_onnx(network, SIZE, path)
    shapes = [(32, 64), (160, 96)]
    frames = [(255 * blotches(1, *shape)[0]).byte().permute(1, 2, 0).contiguous().numpy() for shape in shapes]
    engine = OnnxRuntime(path)
    check_parity(network, cpu_engine(path), frames)

    for frame in frames:
        # The reference is the network as it trains, so that fusion is checked too.
        with torch.no_grad():
            boxes, scores = network.detect(torch.from_numpy(frame).permute(2, 0, 1).flip(0)[None] / 255)
        got_boxes, got_scores = engine.run(frame[None])
        assert got_boxes.shape == (len(got_scores), 4) == boxes.shape[1:]
        assert got_scores.shape[1] == 2
        # Sorted, because a two-stage model may order near ties otherwise.
        np.testing.assert_allclose(np.sort(got_boxes, 0), np.sort(boxes[0], 0), atol=0.05, rtol=1e-3)
        np.testing.assert_allclose(np.sort(got_scores, 0), np.sort(scores[0], 0), atol=1e-6, rtol=5e-3)
        assert not np.allclose(engine.run(255 - frame[None])[1], got_scores, atol=1e-6, rtol=5e-3)
