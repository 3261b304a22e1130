"""PP-LCNet's blocks (Cui et al.): sections 2.2 and 2.6 of the PPL-YOLO-F-C paper."""

import torch
from torch import Tensor, nn
from torchvision.ops import SqueezeExcitation

from minefire.models.blocks.conv import ConvBlock

SQUEEZE = 4


class DepthSepConv(nn.Sequential):
    """Depthwise convolution, squeeze-excite, pointwise convolution. There is no residual."""

    def __init__(self, in_channels: int, out_channels: int, kernel: int = 3, stride: int = 1) -> None:
        super().__init__(
            ConvBlock(in_channels, in_channels, kernel, stride, groups=in_channels, activation=nn.Hardswish),
            SqueezeExcitation(in_channels, in_channels // SQUEEZE, scale_activation=nn.Hardsigmoid),
            ConvBlock(in_channels, out_channels, 1, activation=nn.Hardswish),
        )


class PPLRepNCSPELAN4(nn.Module):
    """RepNCSPELAN4's split and aggregation, with `DepthSepConv` doing the work of its two branches."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        half = out_channels // 2
        self.split = ConvBlock(in_channels, out_channels, 1, activation=nn.Hardswish)
        self.branches = nn.ModuleList(
            nn.Sequential(DepthSepConv(half, half), DepthSepConv(half, half)) for _ in range(2)
        )
        self.merge = ConvBlock(4 * half, out_channels, 1, activation=nn.Hardswish)

    def forward(self, features: Tensor) -> Tensor:
        parts = list(self.split(features).chunk(2, dim=1))
        for branch in self.branches:
            parts.append(branch(parts[-1]))
        return self.merge(torch.cat(parts, dim=1))
