"""Task-aligned assignment (Feng et al., TOOD) and the YOLO loss that is built on it."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from minefire.models.heads.dense import DenseOutputs, DirectOutputs, boxes_to_distances
from minefire.models.losses.focal import distribution_focal_loss
from minefire.models.losses.iou import ciou, iou, mpdiou
from minefire.models.network import Targets

TOP_K, SCORE_POWER, OVERLAP_POWER = 10, 0.5, 6.0
BOX_GAIN, CLASS_GAIN, DFL_GAIN = 7.5, 0.5, 1.5


class Positives(NamedTuple):
    """One row for each positive cell."""

    images: Tensor
    cells: Tensor
    boxes: Tensor
    class_ids: Tensor
    quality: Tensor  # The soft classification target


@torch.no_grad()
def assign(outputs: DenseOutputs, targets: Targets) -> Positives:
    images, slots = (targets.class_ids >= 0).nonzero(as_tuple=True)
    boxes, class_ids = targets.boxes[images, slots], targets.class_ids[images, slots]
    batch, cell_count = outputs.class_logits.shape[:2]

    # A box smaller than a cell is widened, or a small fire could hold no cell's centre.
    radius = ((boxes[:, 2:] - boxes[:, :2]) / 2).clamp(min=outputs.strides.min())
    centre = (boxes[:, :2] + boxes[:, 2:]) / 2
    x, y = outputs.centres.unbind(1)
    inside = ((x - centre[:, :1]).abs() < radius[:, :1]) & ((y - centre[:, 1:]).abs() < radius[:, 1:])

    overlap = iou(outputs.boxes()[images], boxes[:, None])  # [boxes, cells]
    scores = outputs.class_logits[images, :, class_ids].float().sigmoid()
    alignment = (scores.pow(SCORE_POWER) * overlap.pow(OVERLAP_POWER)).clamp(min=1e-30) * inside
    alignment, cells = alignment.topk(min(TOP_K, cell_count))
    overlap = overlap.gather(1, cells)

    # A cell that several boxes chose goes to the one that it overlaps most.
    place = images[:, None] * cell_count + cells
    best_iou = torch.where(alignment > 0, overlap, -1)
    cell_iou = best_iou.new_zeros(batch * cell_count).scatter_reduce(
        0, place.flatten(), best_iou.flatten(), "amax"
    )
    won = best_iou == cell_iou[place]
    alignment, overlap = alignment * won, overlap * won
    quality = alignment / alignment.amax(1, keepdim=True).clamp(min=1e-30) * overlap.amax(1, keepdim=True)

    owners = won.nonzero()[:, 0]
    return Positives(images[owners], cells[won], boxes[owners], class_ids[owners], quality[won])


def task_aligned_loss(
    outputs: DenseOutputs, targets: Targets, images: Tensor, *, use_mpdiou: bool = False
) -> dict[str, Tensor]:
    """The weighted `box` (MPDIoU or CIoU), `class` and `dfl` terms. `images` gives only the size.

    YOLO26 has no DFL, and gets an L1 term on its `edges` instead.
    """
    positive, (height, width) = assign(outputs, targets), images.shape[-2:]
    total_quality = positive.quality.sum().clamp(min=1)

    edges = outputs.edge_logits[positive.images, positive.cells]
    centres, strides = outputs.centres[positive.cells], outputs.strides[positive.cells]
    boxes = outputs._replace(edge_logits=edges, centres=centres, strides=strides).boxes()
    fit = mpdiou(boxes, positive.boxes, width, height) if use_mpdiou else ciou(boxes, positive.boxes)
    if isinstance(outputs, DirectOutputs):
        name = "edges"
        errors = ((boxes - positive.boxes).abs() / boxes.new_tensor([width, height] * 2)).mean(-1)
    else:
        name = "dfl"
        errors = distribution_focal_loss(edges, boxes_to_distances(centres, positive.boxes) / strides)

    logits = outputs.class_logits.float()
    target = torch.zeros_like(logits)
    target[positive.images, positive.cells, positive.class_ids] = positive.quality
    known = targets.labelled[:, None] | (target > 0)
    class_loss = F.binary_cross_entropy_with_logits(logits, target, known.float(), reduction="sum")
    return {
        "box": BOX_GAIN * ((1 - fit) * positive.quality).sum() / total_quality,
        "class": CLASS_GAIN * class_loss / total_quality,
        name: DFL_GAIN * (errors * positive.quality).sum() / total_quality,
    }
