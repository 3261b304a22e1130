"""Efficient channel attention (Wang et al., ECA-Net): equation 3 of the CAPAN paper."""

import math

from torch import Tensor, nn


def channel_kernel(channels: int) -> int:
    """The odd kernel that ECA-Net gives a layer of this width."""
    return int((math.log2(channels) + 1) / 2) | 1


class ECA(nn.Module):
    """Computes what timm's `EcaModule` does, under the parameter name that stored weights have."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        kernel = channel_kernel(channels)
        self.neighbours = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)

    def channel_weights(self, features: Tensor) -> Tensor:
        """[batch, channels], from 0 to 1."""
        weights: Tensor = self.neighbours(features.mean((2, 3))[:, None]).sigmoid()[:, 0]
        return weights

    def forward(self, features: Tensor) -> Tensor:
        return features * self.channel_weights(features)[:, :, None, None]
