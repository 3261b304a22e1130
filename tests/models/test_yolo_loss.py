"""Task-aligned assignment, the YOLO loss and PGI."""

import math

import pytest
import torch

from minefire.models.catalogue import recipe_for
from minefire.models.detectors import build_model
from minefire.models.detectors.yolo import YoloOutputs, yolo_loss
from minefire.models.heads.dense import BINS, DenseOutputs, DirectOutputs
from minefire.models.losses.task_aligned import assign, task_aligned_loss
from support.targets import targets_for

IMAGE = torch.zeros(1, 3, 300, 400)  # w² + h² = 250,000


def cells(*rows, stride=8):
    """Each row is a centre's x and y, its distance to all four edges, and its score for both classes."""
    x, y, distance, score = torch.tensor(rows, dtype=torch.float32).unbind(1)
    edges = 50 * (torch.arange(BINS) == distance[:, None] / stride).float()
    return DenseOutputs(
        score.logit()[None, :, None].expand(-1, -1, 2),
        edges[None, :, None].expand(-1, -1, 4, -1),
        torch.stack((x, y), dim=1),
        torch.full((len(rows), 1), float(stride)),
    )


def test_quality_is_alignment_scaled_to_the_best_overlap():
    outputs = cells((40, 40, 32, 0.16), (40, 40, 24, 0.64), (90, 40, 80, 0.99))
    positive = assign(outputs, targets_for([(1, 0, 0, 80, 80)]))
    # The overlaps are 0.64 and 0.36, and alignment is √score × overlap⁶. The third cell lies outside.
    assert (positive.cells.tolist(), positive.class_ids.tolist()) == ([0, 1], [1, 1])
    assert positive.quality.tolist() == pytest.approx([0.64, 0.64 * (0.8 * 0.36**6) / (0.4 * 0.64**6)], 1e-4)


def test_a_box_gets_its_ten_best_cells():
    outputs = cells(*((40, 40, 32, score / 20) for score in range(1, 16)))
    assert sorted(assign(outputs, targets_for([(0, 0, 0, 80, 80)])).cells.tolist()) == list(range(5, 15))


def test_a_cell_that_two_boxes_want_goes_to_the_one_it_overlaps_most():
    positive = assign(cells((40, 40, 16, 0.5)), targets_for([(0, 0, 0, 80, 80), (1, 20, 20, 60, 60)]))
    assert positive.class_ids.tolist() == [1]


def test_the_three_terms_and_their_gains():
    terms = task_aligned_loss(
        cells((40, 40, 32, 0.5)), targets_for([(0, 4, 4, 76, 76)]), IMAGE, use_mpdiou=False
    )
    overlap = (64 / 72) ** 2  # Also the cell's quality. Concentric squares have no CIoU penalty.
    # The true edges lie halfway between the predicted bin and the next, whose log probability is -50.
    target = {"box": 7.5 * (1 - overlap) * overlap, "class": 0.5 * 2 * math.log(2), "dfl": 1.5 * 25 * overlap}
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(target, 1e-4)


@pytest.mark.parametrize("stride", [8, 16, 32])
def test_equation_16_costs_the_same_at_every_level(stride):
    outputs = cells((100, 100, 64, 0.5), stride=stride)
    box = task_aligned_loss(outputs, targets_for([(0, 20, 20, 180, 180)]), IMAGE, use_mpdiou=True)["box"]
    assert box.item() == pytest.approx(7.5 * (1 - 0.64 + 4 * 16**2 / 250_000) * 0.64, 1e-5)


def test_without_dfl_the_edges_cost_their_error_in_image_sides():
    outputs = DirectOutputs(*cells((100, 100, 64, 0.5))._replace(edge_logits=torch.full((1, 1, 4), 8.0)))
    terms = task_aligned_loss(outputs, targets_for([(0, 20, 20, 180, 180)]), IMAGE)
    target = {"box": 7.5 * 0.36 * 0.64, "class": math.log(2), "edges": 1.5 * (16 / 400 + 16 / 300) / 2 * 0.64}
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(target, 1e-5)


def test_the_auxiliary_head_weighs_a_quarter():
    outputs = cells((40, 40, 32, 0.5))
    terms = yolo_loss(lambda _: YoloOutputs(outputs, outputs), IMAGE, targets_for([(0, 4, 4, 76, 76)]))
    assert terms.pop("auxiliary").item() == pytest.approx(sum(terms.values()).item() / 4)


def test_the_auxiliary_branch_teaches_the_main_backbone_and_is_not_deployed():
    model = build_model(recipe_for("yolov9m", width=0.125), 2)
    images, targets = torch.rand(2, 3, 64, 64), targets_for([(0, 4, 4, 50, 50)], [])
    model.loss(model.network, images, targets)["auxiliary"].backward()
    taught = {
        name.split(".")[0] for name, weight in model.network.named_parameters() if weight.grad is not None
    }
    assert taught == {"backbone", "auxiliary"}

    left = list(model.network.deployed().named_modules())
    assert not [name for name, _ in left if name.startswith("auxiliary")]
    assert not {"BatchNorm2d", "RepConv"} & {type(layer).__name__ for _, layer in left}
