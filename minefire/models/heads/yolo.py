"""The anchor-free heads of the YOLO family, on P3 to P5."""

import math
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from minefire.models.blocks.conv import scale_channels
from minefire.models.blocks.ultralytics_parts import Conv
from minefire.models.heads.dense import BINS, DenseOutputs, dense_outputs, direct_outputs

STRIDES = (8, 16, 32)
_EDGES = 4


class YoloHead(nn.Module):
    """One tower for classes and one for edges at each level. Every tower ends in a convolution."""

    def __init__(self, class_towers: Iterable[nn.Sequential], edge_towers: Iterable[nn.Sequential]) -> None:
        super().__init__()
        class_towers, edge_towers = list(class_towers), list(edge_towers)
        self.class_towers, self.edge_towers = nn.ModuleList(class_towers), nn.ModuleList(edge_towers)
        self.dfl = edge_towers[0][-1].out_channels == _EDGES * BINS
        # Training starts from five objects in a 640 px image, each about five cells wide.
        for classes, edges, stride in zip(class_towers, edge_towers, STRIDES, strict=True):
            class_bias = classes[-1].get_parameter("bias")
            nn.init.constant_(class_bias, math.log(5 / len(class_bias) * (stride / 640) ** 2))
            start = -0.35 * torch.arange(BINS) if self.dfl else torch.tensor([2.0])
            edges[-1].bias = nn.Parameter(start.repeat(_EDGES))

    def forward(self, levels: Sequence[Tensor]) -> DenseOutputs:
        classes = [tower(level) for tower, level in zip(self.class_towers, levels, strict=True)]
        edges = [tower(level) for tower, level in zip(self.edge_towers, levels, strict=True)]
        return (dense_outputs if self.dfl else direct_outputs)(classes, edges, STRIDES)


def yolov9_head(channels: Sequence[int], width: float, num_classes: int) -> YoloHead:
    """The authors' head, whose box tower gives each edge its own group of channels."""
    wide, narrow = channels[0], max(scale_channels(_EDGES * BINS, width), 32)
    return YoloHead(
        (
            nn.Sequential(Conv(count, wide, 3), Conv(wide, wide, 3), nn.Conv2d(wide, num_classes, 1))
            for count in channels
        ),
        (
            nn.Sequential(
                Conv(count, narrow, 3),
                Conv(narrow, narrow, 3, g=_EDGES),
                nn.Conv2d(narrow, _EDGES * BINS, 1, groups=_EDGES),
            )
            for count in channels
        ),
    )


def pointwise_head(channels: Sequence[int], num_classes: int) -> YoloHead:
    """No towers, as in YOLOv4 and YOLOv7, whose necks end in a wide 3×3 convolution."""
    return YoloHead(
        (nn.Sequential(nn.Conv2d(count, num_classes, 1)) for count in channels),
        (nn.Sequential(nn.Conv2d(count, _EDGES * BINS, 1)) for count in channels),
    )
