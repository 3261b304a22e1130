"""A convolution block for levels so coarse that they can be one cell wide."""

import torch
from torch import Tensor

from minefire.models.layers.conv import ConvBlock


class CoarseConvBlock(ConvBlock):
    """On a CPU in bfloat16, PyTorch 2.14 returns garbage as a strided weight gradient over one column."""

    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.shape[-1] == 1:
            with torch.autocast("cpu", enabled=False):
                return super().forward(input.float())
        return super().forward(input)
