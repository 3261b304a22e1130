"""IoU-based anchor assignment, and a softmax loss that allows for unlabelled classes."""

from typing import NamedTuple

import torch
from torch import Tensor

from minefire.models.losses.iou import iou
from minefire.models.network import Targets

BACKGROUND, IGNORED = -1, -2


class AnchorTargets(NamedTuple):
    """The class and box assigned to each anchor."""

    class_ids: Tensor  # [batch, anchors]: a class, BACKGROUND or IGNORED
    boxes: Tensor  # [batch, anchors, 4]; means something only where there is a class


@torch.no_grad()
def match_anchors(
    anchors: Tensor, targets: Targets, *, positive_iou: float, background_iou: float
) -> AnchorTargets:
    """`anchors` is [anchors, 4] or [batch, anchors, 4]. Each box also gets the anchors that fit it best."""
    class_ids, boxes = [], []
    for own, truths, classes in zip(anchors.expand(len(targets.boxes), -1, -1), *targets[:2], strict=True):
        # Padding comes last and overlaps nothing. One row of it stands in for an image without boxes.
        overlaps = iou(own, truths[: max(int((classes >= 0).sum()), 1), None])  # [boxes, anchors]
        is_best = (overlaps == overlaps.amax(1, keepdim=True)) & (overlaps > 0)
        best_iou, slots = (overlaps + is_best).max(0)
        unmatched = torch.where(best_iou < background_iou, BACKGROUND, IGNORED)
        class_ids.append(torch.where(best_iou >= positive_iou, classes[slots], unmatched))
        boxes.append(truths[slots])
    return AnchorTargets(torch.stack(class_ids), torch.stack(boxes))


def softmax_loss(logits: Tensor, class_ids: Tensor, labelled: Tensor) -> Tensor:
    """Each anchor's cross-entropy. `logits` is [batch, anchors, 1 + classes], background first.

    Where a class is unlabelled, it counts as correct wherever background does.
    """
    columns = torch.arange(BACKGROUND, logits.shape[-1] - 1, device=logits.device)
    unlabelled = torch.cat((labelled.new_ones(len(labelled), 1), ~labelled), dim=1)
    correct = torch.where(class_ids[..., None] >= 0, class_ids[..., None] == columns, unlabelled[:, None])
    return -logits.float().log_softmax(-1).masked_fill(~correct, -torch.inf).logsumexp(-1)
