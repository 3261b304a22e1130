"""The channel-attention path aggregation network: section 3.2 of the CAPAN paper."""

from collections.abc import Callable, Sequence
from typing import Literal

from torch import Tensor, nn
from torch.nn import functional as F

from minefire.models.blocks.conv import ConvBlock
from minefire.models.blocks.eca import ECA

EcaPosition = Literal["none", "I", "II", "III"]


class CAPAN(nn.Module):
    """A top-down pass, then a bottom-up pass, with one ECA for each level.

    ECA sits before the passes (I), between them (II) or after them (III). `shortcuts` carries
    each level's input into the bottom-up pass; without it and ECA this is PANet.
    Levels beyond the backbone's are made by downsampling the last one. `separable_finest` makes the
    finest level's block, which has most of the cells, depthwise-separable.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int,
        *,
        levels: int,
        eca: EcaPosition = "II",
        shortcuts: bool = True,
        block: Callable[..., nn.Module] = ConvBlock,
        separable_finest: bool = False,
    ) -> None:
        super().__init__()

        def blocks(count: int, stride: int = 1) -> nn.ModuleList:
            return nn.ModuleList(block(channels, channels, 3, stride) for _ in range(count))

        self.eca_position, self.shortcuts = eca, shortcuts
        self.laterals = nn.ModuleList(ConvBlock(width, channels, 1) for width in in_channels)
        self.extra_levels = blocks(levels - len(in_channels), stride=2)
        self.top_down = blocks(levels - 1 - separable_finest)
        if separable_finest:
            depthwise = ConvBlock(channels, channels, groups=channels, activation=nn.Identity)
            self.top_down.append(nn.Sequential(depthwise, ConvBlock(channels, channels, 1)))
        self.halve = blocks(levels - 1, stride=2)  # Downsampling; stored weights have this name.
        self.bottom_up = blocks(levels - 1)
        self.attention = nn.ModuleList(ECA(channels) for _ in range(0 if eca == "none" else levels))

    def _attend(self, levels: list[Tensor], position: EcaPosition) -> list[Tensor]:
        if position != self.eca_position:
            return levels
        return [attend(level) for attend, level in zip(self.attention, levels, strict=True)]

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        inputs = [lateral(level) for lateral, level in zip(self.laterals, features, strict=True)]
        for downsample in self.extra_levels:
            inputs.append(downsample(inputs[-1]))
        inputs = self._attend(inputs, "I")

        middle = [inputs[-1]]
        for fuse, finer in zip(self.top_down, reversed(inputs[:-1]), strict=True):
            middle.insert(0, fuse(finer + F.interpolate(middle[0], size=finer.shape[-2:])))
        middle = self._attend(middle, "II")

        outputs = [middle[0]]
        for level, (downsample, fuse) in enumerate(zip(self.halve, self.bottom_up, strict=True), start=1):
            merged = middle[level] + downsample(outputs[-1])
            outputs.append(fuse(merged + inputs[level] if self.shortcuts else merged))
        return self._attend(outputs, "III")
