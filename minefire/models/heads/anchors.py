"""Anchor boxes and the offsets from them, for SSD, EfficientDet and Faster R-CNN."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from minefire.models.heads.dense import cell_grid, flatten_levels

Shapes = list[tuple[float, float]]  # The width and height, in pixels, of each of a cell's anchors

UNSCALED = (1.0, 1.0, 1.0, 1.0)
SCALED = (10.0, 10.0, 5.0, 5.0)  # SSD's and Fast R-CNN's, which bring offsets to about unit variance
_MAX_LOG_SCALE = math.log(32)  # Keeps the box within FP16's range.


def anchor_shapes(sides: Iterable[float], ratios: Sequence[float]) -> Shapes:
    return [(side * ratio**0.5, side / ratio**0.5) for side in sides for ratio in ratios]


def _centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def boxes_to_offsets(anchors: Tensor, boxes: Tensor, scales: Sequence[float]) -> Tensor:
    """The shift of the centre in anchor sizes, and the logarithm of the size ratio."""
    (origins, units), (centres, sizes) = _centres_and_sizes(anchors), _centres_and_sizes(boxes)
    return torch.cat(((centres - origins) / units, (sizes / units).log()), dim=-1) * boxes.new_tensor(scales)


def offsets_to_boxes(anchors: Tensor, offsets: Tensor, scales: Sequence[float]) -> Tensor:
    origins, units = _centres_and_sizes(anchors)
    offsets = offsets.float() / anchors.new_tensor(scales)
    centres = origins + offsets[..., :2] * units
    halves = offsets[..., 2:].clamp(max=_MAX_LOG_SCALE).exp() * (units / 2)
    return torch.cat((centres - halves, centres + halves), dim=-1)


class AnchorOutputs(NamedTuple):
    """An anchor-based head's predictions, over all levels."""

    class_logits: Tensor  # [batch, anchors, classes]
    offsets: Tensor  # [batch, anchors, 4]
    anchors: Tensor  # [anchors, 4]


def anchor_outputs(
    class_maps: Sequence[Tensor],
    offset_maps: Sequence[Tensor],
    strides: Sequence[int],
    shapes: Sequence[Shapes],
) -> AnchorOutputs:
    """Joins a head's maps, whose channels go anchor by anchor."""
    logits, offsets, anchors = [], [], []
    for classes, deltas, stride, sizes in zip(class_maps, offset_maps, strides, shapes, strict=True):
        centres = cell_grid([classes], [stride])[0][:, None]
        halves = centres.new_tensor(sizes) / 2
        anchors.append(torch.cat((centres - halves, centres + halves), dim=-1).view(-1, 4))
        batch = classes.shape[0]
        logits.append(flatten_levels([classes]).reshape(batch, -1, classes.shape[1] // len(sizes)))
        offsets.append(flatten_levels([deltas]).reshape(batch, -1, 4))
    return AnchorOutputs(torch.cat(logits, dim=1), torch.cat(offsets, dim=1), torch.cat(anchors))
