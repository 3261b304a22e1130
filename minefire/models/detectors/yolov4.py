"""YOLOv4 (Bochkovskiy et al.): CSPDarknet-53, spatial pyramid pooling and PANet."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from minefire.models.backbones.stages import Stages
from minefire.models.blocks.conv import PyramidPool, scale_channels
from minefire.models.blocks.ultralytics_parts import Conv
from minefire.models.detectors.yolo import Yolo, yolo_loss
from minefire.models.heads.yolo import pointwise_head
from minefire.models.necks.pan import PathAggregation
from minefire.models.network import Model
from minefire.models.recipe import Recipe


def _mish(in_channels: int, out_channels: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    return Conv(in_channels, out_channels, kernel, stride, act=nn.Mish())


def _leaky(in_channels: int, out_channels: int, kernel: int = 1, stride: int = 1) -> nn.Module:
    return Conv(in_channels, out_channels, kernel, stride, act=nn.LeakyReLU(0.1, inplace=True))


class CspStage(nn.Module):
    """Halves the size; then one path goes through the residual blocks and the other around them."""

    def __init__(self, in_channels: int, *, blocks: int, full_paths: bool = False) -> None:
        super().__init__()
        channels = 2 * in_channels
        path = channels if full_paths else in_channels
        self.halve = _mish(in_channels, channels, 3, 2)
        self.around, self.enter, self.leave = _mish(channels, path), _mish(channels, path), _mish(path, path)
        self.residuals = nn.ModuleList(
            nn.Sequential(_mish(path, in_channels), _mish(in_channels, path, 3)) for _ in range(blocks)
        )
        self.merge = _mish(2 * path, channels)

    def forward(self, features: Tensor) -> Tensor:
        features = self.halve(features)
        through = self.enter(features)
        for residual in self.residuals:
            through = through + residual(through)
        return self.merge(torch.cat((self.leave(through), self.around(features)), dim=1))


def _alternating(in_channels: int, channels: int, *, layers: int) -> nn.Sequential:
    """1×1 convolutions to `channels`, with a 3×3 convolution to twice as many between them."""
    block = nn.Sequential(_leaky(in_channels, channels))
    for _ in range(layers // 2):
        block.append(_leaky(channels, 2 * channels, 3)).append(_leaky(2 * channels, channels))
    return block


def _neck(channels: Sequence[int]) -> PathAggregation:
    """Works at half of each level's width, and widens it again for the head."""
    p3, p4, p5 = (count // 2 for count in channels)
    return PathAggregation(
        pool=nn.Sequential(
            _alternating(2 * p5, p5, layers=3), PyramidPool(), _alternating(4 * p5, p5, layers=3)
        ),
        upsample=(nn.Sequential(_leaky(2 * count, count), nn.Upsample(scale_factor=2)) for count in (p4, p3)),
        laterals=(_leaky(2 * count, count) for count in (p4, p3)),
        top_down=(_alternating(2 * count, count, layers=5) for count in (p4, p3)),
        downsample=(_leaky(count, 2 * count, 3, 2) for count in (p3, p4)),
        bottom_up=(_alternating(2 * count, count, layers=5) for count in (p4, p5)),
        finish=(_leaky(count, 2 * count, 3) for count in (p3, p4, p5)),
    )


def build(recipe: Recipe, num_classes: int) -> Model:
    unit = scale_channels(32, recipe.width)
    backbone = Stages(
        nn.Sequential(
            _mish(3, unit, 3), CspStage(unit, blocks=1, full_paths=True), CspStage(2 * unit, blocks=2)
        ),
        CspStage(4 * unit, blocks=8),
        CspStage(8 * unit, blocks=8),
        CspStage(16 * unit, blocks=4),
    )
    channels = [8 * unit, 16 * unit, 32 * unit]
    head = pointwise_head(channels, num_classes)
    return Model(Yolo(backbone=backbone, neck=_neck(channels), head=head), yolo_loss)
