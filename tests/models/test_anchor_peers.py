"""The parts of SSD, EfficientDet and Faster R-CNN."""

import math

import pytest
import torch
from torch import nn
from torchvision.ops import MultiScaleRoIAlign, roi_align

from minefire.models.heads.anchors import (
    SCALED,
    AnchorOutputs,
    anchor_outputs,
    boxes_to_offsets,
    offsets_to_boxes,
)
from minefire.models.heads.roi import PROPOSALS, pool_regions, propose
from minefire.models.losses.anchor_matching import BACKGROUND, IGNORED, match_anchors, softmax_loss
from minefire.models.necks.bifpn import WeightedFusion
from support.targets import targets_for


def test_offsets_by_hand_and_back():
    anchor, box = torch.tensor([0.0, 0, 20, 10]), torch.tensor([-5.0, 1, 35, 6])
    offsets = boxes_to_offsets(anchor, box, SCALED)
    assert offsets.tolist() == pytest.approx(
        [10 * 5 / 20, 10 * -1.5 / 10, 5 * math.log(2), 5 * math.log(0.5)]
    )
    torch.testing.assert_close(offsets_to_boxes(anchor, offsets, SCALED), box)


def test_anchors_and_predictions_come_in_the_same_order():
    classes = torch.tensor([[0.0, 10], [1, 11]]).view(1, 2, 1, 2)  # Two anchors in each of two cells
    outputs = anchor_outputs([classes], [torch.zeros(1, 8, 1, 2)], [8], [[(2, 2), (8, 4)]])
    assert outputs.class_logits.flatten().tolist() == [0, 1, 10, 11]
    assert outputs.anchors.tolist() == [[3, 3, 5, 5], [0, 2, 8, 6], [11, 3, 13, 5], [8, 2, 16, 6]]


def test_matching_by_overlap_leaves_no_box_without_an_anchor():
    anchors = torch.tensor([[0.0, 0, 10, bottom] for bottom in (10, 8, 5, 2)] + [[50, 50, 90, 90]])
    targets = targets_for([(0, 0, 0, 10, 10), (1, 60, 60, 64, 64)], [])
    matches = match_anchors(anchors, targets, positive_iou=0.7, background_iou=0.3)
    assert matches.class_ids.tolist() == [[0, 0, IGNORED, BACKGROUND, 1], [BACKGROUND] * 5]
    assert matches.boxes[0, 4].tolist() == [60, 60, 64, 64]


@pytest.mark.parametrize(("labelled", "background"), [((True, True), 0.5), ((True, False), 0.5 + 0.3)])
def test_an_unlabelled_class_counts_as_a_right_answer_for_background(labelled, background):
    logits = torch.tensor([0.5, 0.2, 0.3]).log().expand(1, 2, 3)
    losses = softmax_loss(logits, torch.tensor([[0, BACKGROUND]]), torch.tensor([labelled]))
    assert losses[0].tolist() == pytest.approx([-math.log(0.2), -math.log(background)], 1e-5)


def test_bifpn_weighs_its_inputs_by_their_positive_shares():
    fusion = WeightedFusion(1, inputs=3)
    fusion.convolve, fusion.shares.data = nn.Identity(), torch.tensor([1.0, 3, -2])
    assert fusion(*torch.tensor([8.0, 4, 100])).item() == pytest.approx((8 + 12) / 4.0001)


def test_proposals_are_clipped_and_a_near_twin_gives_way():
    anchors = torch.tensor([[0.0, 0, 20, 20], [0, 0, 20, 19], [30, 30, 90, 90]])
    outputs = AnchorOutputs(torch.tensor([2.0, 3, 1]).view(1, 3, 1), torch.zeros(1, 3, 4), anchors)
    proposals = propose(outputs, width=64, height=48)
    assert proposals.shape == (1, PROPOSALS, 4)
    assert proposals[0, :2].tolist() == [[0, 0, 20, 19], [30, 30, 64, 48]]


def test_regions_are_pooled_from_the_level_that_torchvision_picks():
    torch.manual_seed(0)
    strides = (4, 8, 16, 32)
    levels = [torch.rand(2, 3, 640 // stride, 768 // stride) for stride in strides]
    boxes = torch.tensor([[40.0, 50, 40 + side, 50 + side] for side in (20, 111, 113, 230, 500)])
    reference = MultiScaleRoIAlign(list("0123"), 7, 2)
    reference(dict(zip("0123", levels, strict=True)), [boxes, boxes], [(640, 768)] * 2)

    pooled = pool_regions(levels, strides, boxes.expand(2, -1, -1)).unflatten(0, (2, -1))
    picked = reference.map_levels([boxes]).tolist()
    assert picked == [0, 0, 1, 2, 3]
    for place, level in enumerate(picked):
        target = roi_align(levels[level], [boxes[place, None]] * 2, 7, 1 / strides[level], 2, aligned=True)
        torch.testing.assert_close(pooled[:, place], target, atol=1e-4, rtol=0)
