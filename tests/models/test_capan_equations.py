"""The CAPAN paper's equations, against values worked out by hand."""

import math

import pytest
import torch
from timm.layers import EcaModule
from torch import nn

from minefire.models.blocks.eca import ECA
from minefire.models.detectors.fcos import AnchorFree
from minefire.models.heads.dense import (
    DenseOutputs,
    DirectOutputs,
    boxes_to_distances,
    cell_grid,
    expected_distance,
)
from minefire.models.heads.fcos import STRIDES, FcosHead, FcosOutputs
from minefire.models.losses.fcos import assign, centerness, multi_loss
from minefire.models.losses.focal import distribution_focal_loss, focal_loss
from minefire.models.losses.iou import ciou, iou
from minefire.models.necks.capan import CAPAN
from support.targets import targets_for

LN2 = math.log(2)


def values(*numbers):
    return torch.tensor(numbers, dtype=torch.float32)


def grid(size):
    return cell_grid([torch.empty(1, 1, size // stride, size // stride) for stride in STRIDES], STRIDES)


def test_a_location_maps_to_half_a_stride_past_its_corner():
    centres, strides = cell_grid([torch.empty(1, 1, 2, 2), torch.empty(1, 1, 1, 2)], (8, 16))
    assert centres.tolist() == [[4, 4], [12, 4], [4, 12], [12, 12], [8, 8], [24, 8]]
    assert strides[:, 0].tolist() == [8, 8, 8, 8, 16, 16]


def test_equation_2_gives_four_positive_distances():
    assert boxes_to_distances(values(12, 20), values(2, 5, 42, 27)).tolist() == [10, 15, 30, 7]


def test_equation_3_eca():
    layer = ECA(8)
    layer.neighbours.weight.data = values(1, 0.5, -1).view(1, 1, 3)
    features = values(1, 2, 0, 0, 0, 0, 0, 4).view(1, 8, 1, 1) * values(0.5, 1.5)
    target = [1 / (1 + math.exp(-total)) for total in (-1.5, 2, 2, 0, 0, 0, -4, 2)]
    assert layer.channel_weights(features)[0].tolist() == pytest.approx(target)
    assert layer(features)[0, 1, 0].tolist() == pytest.approx([target[1], 3 * target[1]])


@pytest.mark.parametrize(
    ("position", "order"),
    [
        ("none", ["top_down", "bottom_up"]),
        ("I", ["attention", "top_down", "bottom_up"]),
        ("II", ["top_down", "attention", "bottom_up"]),
        ("III", ["top_down", "bottom_up", "attention"]),
    ],
)
def test_eca_runs_once_on_each_level_at_its_position(position, order):
    neck, calls = CAPAN([8, 8, 8], 8, levels=5, eca=position).eval(), []
    for name in ("top_down", "attention", "bottom_up"):
        for layer in getattr(neck, name):
            layer.register_forward_hook(lambda *_, name=name: calls.append(name))
    levels = neck([torch.rand(1, 8, side, side) for side in (16, 8, 4)])
    assert calls == [name for name in order for _ in range(5 if name == "attention" else 4)]
    assert [level.shape[-1] for level in levels] == [16, 8, 4, 2, 1]


@pytest.mark.parametrize(("shortcuts", "target"), [(False, [111, 221, 321]), (True, [111, 231, 431])])
def test_the_new_connections_carry_each_input_into_the_bottom_up_pass(shortcuts, target):
    neck = CAPAN([1, 1, 1], 1, levels=3, eca="none", shortcuts=shortcuts, block=nn.Identity)
    neck.laterals = nn.ModuleList([nn.Identity()] * 3)
    assert [level.item() for level in neck(values(1, 10, 100).view(3, 1, 1, 1, 1))] == target


def test_equation_4_dfl():
    logits = values(0.1, 0.6, 0.2, 0.1).log().expand(4, 4)
    assert expected_distance(logits).tolist() == pytest.approx([0.6 + 0.4 + 0.3] * 4)
    loss = distribution_focal_loss(logits, values(1.25, 1.25, 1.25, 1.25))
    assert loss.item() == pytest.approx(-(0.75 * math.log(0.6) + 0.25 * math.log(0.2)))


def test_dfl_is_least_where_the_distribution_has_the_true_mean():
    logits = values(1e-9, 0.75, 0.25, 1e-9).log().repeat(4, 1).requires_grad_()
    distribution_focal_loss(logits, values(1.25, 1.25, 1.25, 1.25)).backward()
    assert logits.grad.abs().max() < 1e-6
    assert expected_distance(logits)[0].item() == pytest.approx(1.25)


def test_equations_5_to_7_focal_loss():
    logits = values(0.8, 0.3).logit().expand(1, 2, 2)
    positive, negative = 0.2**2 * -math.log(0.8), 0.3**2 * -math.log(0.7)
    class_ids = torch.tensor([[0, -1]])
    losses = focal_loss(logits, class_ids, torch.tensor([[True, True]]))
    assert losses[0].tolist() == pytest.approx(
        [positive + negative, 0.8**2 * -math.log(0.2) + negative], 1e-5
    )
    first_unlabelled = focal_loss(logits, class_ids, torch.tensor([[False, True]]))
    assert first_unlabelled[0].tolist() == pytest.approx([positive + negative, negative], 1e-5)


def test_equations_8_to_10_ciou():
    predicted, truth = values(0, 0, 4, 2), values(2, 0, 4, 4)
    assert iou(predicted, truth).item() == pytest.approx(4 / 12)
    v = 4 / math.pi**2 * (math.atan(2 / 4) - math.atan(4 / 2)) ** 2
    target = 1 / 3 - (1 + 1) / (16 + 16) - v / (1 - 1 / 3 + v) * v
    assert ciou(predicted, truth).item() == pytest.approx(target)


def test_ciou_has_a_finite_gradient_for_a_box_with_no_height():
    predicted = values(100, 600, 140, 600).requires_grad_()
    ciou(predicted, values(90, 590, 150, 610)).backward()
    assert predicted.grad.isfinite().all()


@pytest.mark.parametrize("channels", [16, 64, 256])
def test_eca_agrees_with_timm(channels):
    ours, timms, features = ECA(channels), EcaModule(channels), torch.randn(2, channels, 3, 5)
    timms.conv.load_state_dict(ours.neighbours.state_dict())
    torch.testing.assert_close(ours(features), timms(features))


@pytest.mark.parametrize(("distances", "target"), [((3, 5, 3, 5), 1), ((1, 9, 4, 1), 1 / 6)])
def test_equation_12_centerness(distances, target):
    assert centerness(values(*distances)).item() == pytest.approx(target)


def one_positive_and_one_background_cell(kind, edges):
    centres, strides = values(12, 12, 100, 100).view(2, 2), values(8, 8)[:, None]
    dense = kind(torch.zeros(1, 2, 2), edges.expand(1, 2, *edges.shape), centres, strides)
    return FcosOutputs(dense, values(0.8, 0.5).logit()[None])


@pytest.mark.parametrize("dfl", [True, False])
def test_equations_11_13_and_14_multi_loss(dfl):
    # The cell predicts (4, 4, 20, 20); the truth is 1, 1, 3 and 3 strides away, so its centerness is 1/3.
    spread = values(0.3, 0.5, 0.1, 0.1).log()
    edges = torch.cat((spread, torch.full((12,), -50.0))).expand(4, 16) if dfl else values(1, 1, 1, 1)
    outputs = one_positive_and_one_background_cell(DenseOutputs if dfl else DirectOutputs, edges)
    terms = multi_loss(outputs, targets_for([(0, 4, 4, 36, 36)]))
    target = {
        "class": 4 * 0.25 * LN2,
        "box": 2 * (1 - (0.25 - 128 / 2048)),
        "centerness": -(math.log(0.8) / 3 + 2 * math.log(0.2) / 3),
    } | ({"dfl": -(math.log(0.5) + math.log(0.1)) / 2} if dfl else {})
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(target, 1e-5)


def test_the_score_is_class_times_centerness():
    network = AnchorFree(backbone=nn.Identity(), neck=nn.Identity(), head=FcosHead(8, 2, dfl=False))
    boxes, scores = network.decode(one_positive_and_one_background_cell(DirectOutputs, values(1, 0.5, 2, 3)))
    assert scores.flatten().tolist() == pytest.approx([0.4, 0.4, 0.25, 0.25])
    assert boxes[0, 0].tolist() == [4, 8, 28, 36]


def test_every_location_inside_a_box_is_positive_and_the_smaller_box_wins():
    centres, strides = grid(128)
    class_ids, boxes = assign(centres, strides, targets_for([(1, 0, 0, 32, 24), (0, 8, 8, 24, 16)], []))
    assert class_ids[0, :256].view(16, 16)[:4, :5].tolist() == [
        [1, 1, 1, 1, -1],
        [1, 0, 0, 1, -1],
        [1, 1, 1, 1, -1],
        [-1, -1, -1, -1, -1],
    ]
    assert (class_ids >= 0).sum(1).tolist() == [12, 0]
    assert boxes[0, 17].tolist() == [8, 8, 24, 16]


@pytest.mark.parametrize(("side", "levels"), [(24, {8}), (100, {16, 32}), (512, {128})])
def test_larger_boxes_go_to_coarser_levels_and_p7_has_work_at_512_px(side, levels):
    centres, strides = grid(512)
    class_ids, _ = assign(centres, strides, targets_for([(0, 0, 0, side, side)]))
    assert set(strides[class_ids[0] >= 0].flatten().tolist()) == levels
