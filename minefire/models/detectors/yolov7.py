"""YOLOv7 (Wang et al.): ELAN blocks, two-path downsampling, SPPCSPC and RepConv."""

import torch
from torch import Tensor, nn

from minefire.models.backbones.stages import Stages
from minefire.models.blocks.conv import PyramidPool, scale_channels
from minefire.models.blocks.ultralytics_parts import Conv, RepConv
from minefire.models.detectors.yolo import Yolo, yolo_loss
from minefire.models.heads.yolo import pointwise_head
from minefire.models.necks.pan import PathAggregation
from minefire.models.network import Model
from minefire.models.recipe import Recipe


class Elan(nn.Module):
    """Two 1×1 projections and a chain of four 3×3 convolutions, tapped at every `tap`-th."""

    def __init__(
        self, in_channels: int, projected: int, chained: int, out_channels: int, *, tap: int
    ) -> None:
        super().__init__()
        self.tap = tap
        self.around, self.enter = Conv(in_channels, projected), Conv(in_channels, projected)
        self.chain = nn.ModuleList(
            Conv(count, chained, 3) for count in (projected, chained, chained, chained)
        )
        self.merge = Conv(2 * projected + len(self.chain) // tap * chained, out_channels)

    def forward(self, features: Tensor) -> Tensor:
        links = [self.enter(features)]
        for convolve in self.chain:
            links.append(convolve(links[-1]))
        return self.merge(torch.cat((self.around(features), *links[:: self.tap]), dim=1))


class ConcatBranches(nn.ModuleList):
    """Runs each branch on the same input, and concatenates the channels."""

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([path(features) for path in self], dim=1)


def _downsample(in_channels: int, out_channels: int) -> nn.Module:
    half = out_channels // 2
    pooled = nn.Sequential(nn.MaxPool2d(2), Conv(in_channels, half))
    return ConcatBranches([pooled, nn.Sequential(Conv(in_channels, half), Conv(half, half, 3, 2))])


def _stage(in_channels: int, inner: int, out_channels: int) -> nn.Module:
    return nn.Sequential(
        _downsample(in_channels, in_channels), Elan(in_channels, inner, inner, out_channels, tap=2)
    )


def _sppcspc(in_channels: int, channels: int) -> nn.Module:
    pooled = nn.Sequential(
        Conv(in_channels, channels),
        Conv(channels, channels, 3),
        Conv(channels, channels),
        PyramidPool(),
        Conv(4 * channels, channels),
        Conv(channels, channels, 3),
    )
    return nn.Sequential(ConcatBranches([pooled, Conv(in_channels, channels)]), Conv(2 * channels, channels))


def _neck_elan(channels: int) -> nn.Module:
    return Elan(2 * channels, channels, channels // 2, channels, tap=1)


def build(recipe: Recipe, num_classes: int) -> Model:
    unit = scale_channels(32, recipe.width)
    stem = nn.Sequential(
        Conv(3, unit, 3),
        Conv(unit, 2 * unit, 3, 2),
        Conv(2 * unit, 2 * unit, 3),
        Conv(2 * unit, 4 * unit, 3, 2),
        Elan(4 * unit, 2 * unit, 2 * unit, 8 * unit, tap=2),
    )
    backbone = Stages(
        stem,
        _stage(8 * unit, 4 * unit, 16 * unit),
        _stage(16 * unit, 8 * unit, 32 * unit),
        _stage(32 * unit, 8 * unit, 32 * unit),
    )
    p3, p4, p5 = 4 * unit, 8 * unit, 16 * unit
    neck = PathAggregation(
        pool=_sppcspc(2 * p5, p5),
        upsample=(nn.Sequential(Conv(2 * count, count), nn.Upsample(scale_factor=2)) for count in (p4, p3)),
        laterals=(Conv(4 * count, count) for count in (p4, p3)),
        top_down=map(_neck_elan, (p4, p3)),
        downsample=(_downsample(count, 2 * count) for count in (p3, p4)),
        bottom_up=map(_neck_elan, (p4, p5)),
        finish=(RepConv(count, 2 * count) for count in (p3, p4, p5)),
    )
    head = pointwise_head([2 * p3, 2 * p4, 2 * p5], num_classes)
    return Model(Yolo(backbone=backbone, neck=neck, head=head), yolo_loss)
