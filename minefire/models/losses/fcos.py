"""FCOS's assignment and the multi-loss of the CAPAN paper: equations 2 and 12 to 14."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from minefire.models.heads.dense import DirectOutputs, boxes_to_distances
from minefire.models.heads.fcos import STRIDES, FcosOutputs
from minefire.models.losses.focal import distribution_focal_loss, focal_loss
from minefire.models.losses.iou import ciou
from minefire.models.network import Targets

CIOU_GAIN, CENTERNESS_GAIN, DFL_GAIN = 2.0, 1.0, 1.0
# Each level's regression range: a cell's distance to the farthest edge, in strides. FCOS has
# twice as many, for images of 800 px and more; at 512 px that would leave P7 with nothing.
NEAREST, FARTHEST = 2, 4


def assign(centres: Tensor, strides: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """Each cell's class, [batch, cells], -1 for background, and its box, [batch, cells, 4]."""
    distances = boxes_to_distances(centres[:, None], targets.boxes[:, None])  # [batch, cells, boxes, 4]
    max_distance = distances.amax(-1)
    lower = torch.where(strides == STRIDES[0], 0, NEAREST * strides)
    upper = torch.where(strides == STRIDES[-1], math.inf, FARTHEST * strides)
    fits = (
        (distances.amin(-1) > 0)
        & (max_distance > lower)
        & (max_distance <= upper)
        & (targets.class_ids >= 0)[:, None]
    )

    areas = (targets.boxes[..., 2:] - targets.boxes[..., :2]).prod(-1)
    smallest, slots = torch.where(fits, areas[:, None], math.inf).min(-1)
    class_ids = torch.where(smallest.isfinite(), targets.class_ids.gather(1, slots), -1)
    return class_ids, targets.boxes.gather(1, slots[..., None].expand(-1, -1, 4))


def centerness(distances: Tensor) -> Tensor:
    """Equation 12, from the distances to the left, top, right and bottom edges."""
    near, far = distances[..., :2], distances[..., 2:]
    return (torch.minimum(near, far) / torch.maximum(near, far)).prod(-1).sqrt()


def multi_loss(outputs: FcosOutputs, targets: Targets) -> dict[str, Tensor]:
    """Equation 14. Cells near a box's centre count most in its CIoU and DFL terms, as in FCOS."""
    dense = outputs.dense
    class_ids, boxes = assign(dense.centres, dense.strides, targets)
    images, cells = (class_ids >= 0).nonzero(as_tuple=True)
    boxes, count = boxes[images, cells], max(len(cells), 1)
    distances = boxes_to_distances(dense.centres[cells], boxes)
    target_centerness = centerness(distances)
    weights = target_centerness / target_centerness.sum()

    centerness_loss = F.binary_cross_entropy_with_logits(
        outputs.centerness_logits[images, cells].float(), target_centerness, reduction="sum"
    )
    terms = {
        "class": focal_loss(dense.class_logits, class_ids, targets.labelled).sum() / count,
        "box": CIOU_GAIN * (weights * (1 - ciou(dense.boxes()[images, cells], boxes))).sum(),
        "centerness": CENTERNESS_GAIN * centerness_loss / count,
    }
    if not isinstance(dense, DirectOutputs):
        dfl = distribution_focal_loss(dense.edge_logits[images, cells], distances / dense.strides[cells])
        terms["dfl"] = DFL_GAIN * (weights * dfl).sum()
    return terms
