"""The feature pyramid network (Lin et al.), as FCOS uses it."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from minefire.models.blocks.conv import CoarseConvBlock, ConvBlock


class FPN(nn.Module):
    """A top-down pass. Levels beyond the backbone's are made by downsampling the last one.

    It has CAPAN's blocks, so that a comparison of the two measures their paths alone.
    """

    def __init__(self, in_channels: Sequence[int], channels: int, *, levels: int) -> None:
        super().__init__()
        self.laterals = nn.ModuleList(ConvBlock(count, channels, 1) for count in in_channels)
        self.smooth = nn.ModuleList(ConvBlock(channels, channels) for _ in in_channels)
        self.extra_levels = nn.ModuleList(
            CoarseConvBlock(channels, channels, stride=2) for _ in range(levels - len(in_channels))
        )

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        inputs = [lateral(level) for lateral, level in zip(self.laterals, features, strict=True)]
        merged = [inputs[-1]]
        for finer in reversed(inputs[:-1]):
            merged.insert(0, finer + F.interpolate(merged[0], size=finer.shape[-2:]))
        outputs = [smooth(level) for smooth, level in zip(self.smooth, merged, strict=True)]
        for downsample in self.extra_levels:
            outputs.append(downsample(outputs[-1]))
        return outputs
