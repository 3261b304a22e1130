"""Convolution and pooling blocks."""

import torch
from torch import Tensor, nn


class ConvBlock(nn.Sequential):
    """Convolution, BatchNorm and an activation."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel: int = 3,
        stride: int = 1,
        *,
        groups: int = 1,
        activation: type[nn.Module] = nn.ReLU,
    ) -> None:
        super().__init__(
            nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2, groups=groups, bias=False),
            nn.BatchNorm2d(out_channels),
            activation(inplace=True),
        )


def scale_channels(channels: int, width: float) -> int:
    """Rounds to a multiple of eight, which vector units need."""
    return max(round(channels * width / 8), 1) * 8


class CoarseConvBlock(ConvBlock):
    """A `ConvBlock` for levels that can be one cell wide.

    On a CPU in bfloat16, PyTorch 2.14 gives a wrong strided weight gradient over one column.
    """

    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.shape[-1] == 1:
            with torch.autocast("cpu", enabled=False):
                return super().forward(input.float())
        return super().forward(input)


class PyramidPool(nn.Module):
    """Spatial pyramid pooling (He et al.): the input beside its 5×5, 9×9 and 13×13 maxima."""

    def forward(self, features: Tensor) -> Tensor:
        pooled = [features]
        for _ in range(3):  # Two 5×5 maxima in a row are one 9×9, for less work.
            pooled.append(nn.functional.max_pool2d(pooled[-1], 5, stride=1, padding=2))
        return torch.cat(pooled, dim=1)
