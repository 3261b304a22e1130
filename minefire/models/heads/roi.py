"""Faster R-CNN's proposals and their pooling, in fixed shapes so that any engine runs the graph."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import roi_align

from minefire.models.heads.anchors import UNSCALED, AnchorOutputs, offsets_to_boxes
from minefire.models.losses.iou import iou

CANDIDATES, PROPOSALS, POOLED_SIDE = 1000, 300, 7
_NMS_IOU = 0.7
_LEVEL_LIMITS = (112, 224, 448)  # FPN's rule: a box 224 px square is pooled from P4.


def _rows(boxes: Tensor, indices: Tensor) -> Tensor:
    return boxes.gather(1, indices[..., None].expand(-1, -1, 4))


def propose(outputs: AnchorOutputs, width: int, height: int) -> Tensor:
    """The best `PROPOSALS` boxes of each image, by Fast NMS (Bolya et al., YOLACT)."""
    boxes = offsets_to_boxes(outputs.anchors, outputs.offsets.detach(), UNSCALED)
    x, y = boxes[..., 0::2].clamp(0, width), boxes[..., 1::2].clamp(0, height)
    boxes = torch.stack((x, y), dim=-1).flatten(2)
    # A small image has fewer anchors than there are candidates.
    logits = F.pad(outputs.class_logits[..., 0].detach().float(), (0, CANDIDATES), value=-1e4)
    logits, best = logits.topk(CANDIDATES)
    boxes = _rows(F.pad(boxes, (0, 0, 0, CANDIDATES)), best)

    small = boxes / 16  # Areas in pixels would overflow FP16.
    suppressed = (iou(small[:, :, None], small[:, None]) > _NMS_IOU).float().triu(1).amax(1)
    return _rows(boxes, (logits - 100 * suppressed).topk(PROPOSALS).indices)


def pool_regions(levels: Sequence[Tensor], strides: Sequence[int], boxes: Tensor) -> Tensor:
    """From P2 to P5 and boxes [batch, regions, 4], to [batch × regions, channels, 7, 7].

    The levels are laid one below the other, with an empty row between, so that one RoIAlign serves all.
    """
    sides = (boxes[..., 2:] - boxes[..., :2]).sqrt()
    size = sides[..., :1] * sides[..., 1:]
    placed, top = boxes / strides[0], levels[0].shape[2] + 1
    for level, stride, limit in zip(levels[1:], strides[1:], _LEVEL_LIMITS, strict=True):
        placed = torch.where(size >= limit, boxes / stride + top * boxes.new_tensor([0, 1, 0, 1]), placed)
        top = top + level.shape[2] + 1
    canvas = torch.cat(
        [F.pad(level, (0, levels[0].shape[3] - level.shape[3], 0, 1)) for level in levels], dim=2
    )
    images = torch.ones_like(placed[..., :1]).cumsum(0) - 1
    regions = torch.cat((images, placed), dim=-1).flatten(0, 1)
    return roi_align(canvas.float().contiguous(), regions, POOLED_SIDE, sampling_ratio=2, aligned=True)
