"""Overlap measures between paired boxes, [..., 4] in pixels. Each loss is one minus the measure."""

import math

import torch
from torch import Tensor

_EPSILON = 1e-7


def _sides(boxes: Tensor) -> Tensor:
    return boxes[..., 2:] - boxes[..., :2]


def iou(predicted: Tensor, truth: Tensor) -> Tensor:
    """Equation 8 of the CAPAN paper."""
    x1, y1, x2, y2 = predicted.unbind(-1)
    left, top, right, bottom = truth.unbind(-1)
    width = (torch.minimum(x2, right) - torch.maximum(x1, left)).clamp(min=0)
    height = (torch.minimum(y2, bottom) - torch.maximum(y1, top)).clamp(min=0)
    shared = width * height
    return shared / ((x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - shared + _EPSILON)


def ciou(predicted: Tensor, truth: Tensor) -> Tensor:
    """Equations 9 and 10 of the CAPAN paper."""
    overlap = iou(predicted, truth)
    hull = torch.maximum(predicted[..., 2:], truth[..., 2:]) - torch.minimum(
        predicted[..., :2], truth[..., :2]
    )
    offset = (predicted[..., :2] + predicted[..., 2:] - truth[..., :2] - truth[..., 2:]) / 2
    angles = [torch.atan2(*(_sides(boxes) + _EPSILON).unbind(-1)) for boxes in (truth, predicted)]
    shape_gap = 4 / math.pi**2 * (angles[0] - angles[1]).square()
    shape_weight = (shape_gap / (1 - overlap + shape_gap + _EPSILON)).detach()
    return overlap - offset.square().sum(-1) / (hull.square().sum(-1) + _EPSILON) - shape_weight * shape_gap


def mpdiou(predicted: Tensor, truth: Tensor, image_width: int, image_height: int) -> Tensor:
    """Equations 17 to 19 of the PPL-YOLO-F-C paper. Boxes and image must both be in pixels."""
    return iou(predicted, truth) - (predicted - truth).square().sum(-1) / (image_width**2 + image_height**2)
