"""Overlap measures between paired boxes, [..., 4] in pixels. Each loss is one minus the measure."""

import torch
from torch import Tensor
from torchvision.ops import complete_box_iou_loss

_EPSILON, _MIN_SIDE = 1e-7, 1e-3


def iou(predicted: Tensor, truth: Tensor) -> Tensor:
    """Equation 8 of the CAPAN paper."""
    x1, y1, x2, y2 = predicted.unbind(-1)
    left, top, right, bottom = truth.unbind(-1)
    width = (torch.minimum(x2, right) - torch.maximum(x1, left)).clamp(min=0)
    height = (torch.minimum(y2, bottom) - torch.maximum(y1, top)).clamp(min=0)
    intersection = width * height
    return intersection / ((x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - intersection + _EPSILON)


def ciou(predicted: Tensor, truth: Tensor) -> Tensor:
    """Equations 9 and 10 of the CAPAN paper."""
    # A box with no height would give torchvision's aspect ratio a NaN gradient.
    far = torch.maximum(predicted[..., 2:], predicted[..., :2] + _MIN_SIDE)
    return 1 - complete_box_iou_loss(torch.cat((predicted[..., :2], far), dim=-1), truth)


def mpdiou(predicted: Tensor, truth: Tensor, image_width: int, image_height: int) -> Tensor:
    """Equations 17 to 19 of the PPL-YOLO-F-C paper. Boxes and image must both be in pixels."""
    return iou(predicted, truth) - (predicted - truth).square().sum(-1) / (image_width**2 + image_height**2)
