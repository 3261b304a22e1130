"""The bidirectional feature pyramid of EfficientDet (Tan et al.)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def separable_conv(in_channels: int, out_channels: int, *, bias: bool = False) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, in_channels, 3, padding=1, groups=in_channels, bias=False),
        nn.Conv2d(in_channels, out_channels, 1, bias=bias),
    )


def _downsample(level: Tensor) -> Tensor:
    return F.max_pool2d(level, 3, stride=2, padding=1)


class WeightedFusion(nn.Module):
    """The paper's fast normalised fusion, then a separable convolution."""

    def __init__(self, channels: int, *, inputs: int) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.ones(inputs))
        self.convolve = nn.Sequential(
            nn.SiLU(), *separable_conv(channels, channels), nn.BatchNorm2d(channels)
        )

    def forward(self, *levels: Tensor) -> Tensor:
        weights = self.shares.relu()
        first, *others = map(torch.mul, levels, (weights / (weights.sum() + 1e-4)).unbind())
        return self.convolve(sum(others, first))


class BiFPNLayer(nn.Module):
    """One top-down and one bottom-up pass."""

    def __init__(self, channels: int, levels: int) -> None:
        super().__init__()
        self.top_down = nn.ModuleList(WeightedFusion(channels, inputs=2) for _ in range(levels - 1))
        self.bottom_up = nn.ModuleList(WeightedFusion(channels, inputs=3) for _ in range(levels - 2))
        self.coarsest = WeightedFusion(channels, inputs=2)

    def forward(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        middle = [inputs[-1]]
        for fuse, finer in zip(self.top_down, reversed(inputs[:-1]), strict=True):
            middle.insert(0, fuse(finer, F.interpolate(middle[0], size=finer.shape[-2:])))
        outputs = [middle[0]]
        for level, fuse in enumerate(self.bottom_up, start=1):
            outputs.append(fuse(inputs[level], middle[level], _downsample(outputs[-1])))
        return [*outputs, self.coarsest(inputs[-1], _downsample(outputs[-1]))]


class BiFPN(nn.Module):
    """From a backbone's P3 to P5, to P3 to P7."""

    def __init__(self, in_channels: Sequence[int], channels: int, *, layers: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(
            nn.Sequential(nn.Conv2d(count, channels, 1, bias=False), nn.BatchNorm2d(channels))
            for count in (*in_channels, in_channels[-1])
        )
        self.layers = nn.Sequential(*(BiFPNLayer(channels, len(in_channels) + 2) for _ in range(layers)))

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        *levels, for_p6 = (
            lateral(level) for lateral, level in zip(self.laterals, (*features, features[-1]), strict=True)
        )
        p6 = _downsample(for_p6)
        return self.layers([*levels, p6, _downsample(p6)])
