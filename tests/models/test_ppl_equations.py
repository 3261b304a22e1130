"""The PPL-YOLO-F-C paper's equations, against values worked out by hand or by literal loops."""

from itertools import product

import numpy as np
import pytest
import torch
from torch import nn

from minefire.models.backbones.gelan import GelanBackbone
from minefire.models.blocks.carafe import CARAFE
from minefire.models.blocks.fc_attention import FCAttention, correlation_weights
from minefire.models.blocks.pp_lcnet import DepthSepConv
from minefire.models.losses.iou import mpdiou


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def as_array(tensor):
    return tensor.detach().double().numpy()


def test_fc_attention_equals_equations_1_to_10_with_the_whole_matrix():
    torch.manual_seed(0)
    layer, features = FCAttention(16), torch.randn(2, 16, 3, 5) + 1
    band, projection = as_array(layer.band.weight)[0, 0], as_array(layer.projection.weight)
    share = sigmoid(-0.8)

    for image, got in zip(as_array(features), as_array(layer(features)), strict=True):
        pooled = image.sum((1, 2)) / 15
        overall = projection @ pooled + as_array(layer.projection.bias)
        matrix = np.outer(overall, np.correlate(pooled, band, "same"))
        blended = share * sigmoid(matrix.sum(1)) + (1 - share) * sigmoid(matrix.T.sum(1))
        weights = sigmoid(np.correlate(blended, band, "same"))
        np.testing.assert_allclose(got, image * weights[:, None, None], atol=1e-5)


def test_row_sums_of_the_correlation_matrix():
    # [1, -2] ⊗ [0.25, 0.5] has the rows [0.25, 0.5] and [-0.5, -1].
    weights = correlation_weights(torch.tensor([[1.0, -2.0]]), torch.tensor([[0.25, 0.5]]))
    assert weights[0].tolist() == pytest.approx([0.679179, 0.182426], abs=1e-6)


def test_row_sums_survive_fp16():
    other = torch.full((1, 480), 500, dtype=torch.float16)
    own = torch.tensor([[0, 100, -100] * 160], dtype=torch.float16)
    assert (own * other.sum()).isnan().any()
    assert correlation_weights(own, other)[0, :3].tolist() == [0.5, 1, 0]


@pytest.mark.parametrize("channels", [128, 480, 1024])
def test_fc_attention_has_a_band_of_five(channels):
    assert FCAttention(channels).band.kernel_size == (5,)


def test_carafe_equals_equations_11_to_15_pixel_by_pixel():
    torch.manual_seed(0)
    layer, features = CARAFE(8), 3 * torch.randn(2, 8, 3, 4)
    compress, encode = as_array(layer.compress.weight)[:, :, 0, 0], as_array(layer.encode.weight)
    assert compress.shape == (2, 8)
    border = ((0, 0), (1, 1), (1, 1))

    for image, got in zip(as_array(features), as_array(layer(features)), strict=True):
        assert got.shape == (8, 6, 8)
        compressed = np.einsum("mc,chw->mhw", compress, image) + as_array(layer.compress.bias)[:, None, None]
        for u, v in product(range(6), range(8)):
            window = np.s_[:, u // 2 : u // 2 + 3, v // 2 : v // 2 + 3]
            unfolded = np.pad(compressed, border)[window].ravel()
            logits = encode.reshape(36, -1) @ unfolded + as_array(layer.encode.bias)
            kernel = np.exp(logits.reshape(2, 2, 3, 3)[u % 2, v % 2])
            target = (np.pad(image, border)[window] * kernel / kernel.sum()).sum((1, 2))
            np.testing.assert_allclose(got[:, u, v], target, atol=1e-5)


def test_carafe_that_trusts_only_the_middle_is_nearest_neighbour_upsampling():
    layer, features = CARAFE(4), torch.arange(24.0).view(1, 4, 2, 3)
    nn.init.zeros_(layer.encode.weight)
    layer.encode.bias.data = torch.tensor([0.0, 0, 0, 0, 50, 0, 0, 0, 0]).repeat(4)
    torch.testing.assert_close(layer(features), features.repeat_interleave(2, 2).repeat_interleave(2, 3))


def test_pp_lcnet_block_by_hand():
    block = DepthSepConv(4, 1).eval()
    depthwise, excite, pointwise = block
    for layer, weight in ((depthwise[0], 1), (excite.fc1, 0.25), (excite.fc2, 0.9), (pointwise[0], 0.5)):
        nn.init.constant_(layer.weight, weight)
    for layer in (excite.fc1, excite.fc2):
        nn.init.zeros_(layer.bias)
    # hardswish(2) = 5/3; the gate is hardsigmoid(0.9 × 5/3) = 0.75;
    # hardswish(4 × 0.5 × 1.25) = 2.5 × 5.5 / 6.
    assert block(torch.full((1, 4, 1, 1), 2.0)).item() == pytest.approx(2.5 * 5.5 / 6, abs=1e-3)
    assert excite.fc1.out_channels == 1


def test_pp_lcnet_backbone_halves_with_the_kernels_of_section_2_6():
    backbone = GelanBackbone(1, pp_lcnet=True)
    assert [halve[0][0].kernel_size[0] for halve in backbone.halve] == [3, 5, 5]
    shapes = [tuple(level.shape[1:]) for level in backbone(torch.rand(1, 3, 64, 96))]
    assert shapes == [(240, 8, 12), (360, 4, 6), (480, 2, 3)]


@pytest.mark.parametrize(
    ("predicted", "target"),
    [
        ((10, 10, 30, 30), 1),
        # 15 × 18 shared of 400 + 25 × 28 - 270; the corners are (5, 2) and (10, 10) apart.
        ((15, 12, 40, 40), 270 / 830 - 29 / 10_000 - 200 / 10_000),
        ((40, 10, 60, 30), 0 - 900 / 10_000 - 900 / 10_000),
    ],
)
def test_mpdiou_equations_17_to_19(predicted, target):
    # The image is 80 × 60, so w² + h² is 10,000.
    got = mpdiou(torch.tensor(predicted).float(), torch.tensor([10.0, 10, 30, 30]), 80, 60)
    assert got.item() == pytest.approx(target, abs=1e-6)
