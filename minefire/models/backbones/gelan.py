"""YOLOv9m's backbone (Wang et al., GELAN), with PPL-YOLO-F-C's changes as options."""

from torch import Tensor, nn

from minefire.models.blocks.conv import scale_channels
from minefire.models.blocks.fc_attention import FCAttention
from minefire.models.blocks.pp_lcnet import DepthSepConv, PPLRepNCSPELAN4
from minefire.models.blocks.ultralytics_parts import AConv, Conv, RepNCSPELAN4

_STEM_CHANNELS = (32, 64, 128)
_LEVEL_CHANNELS = (240, 360, 480)
_PP_LCNET_KERNELS = (3, 5, 5)


def elan_block(in_channels: int, out_channels: int) -> nn.Module:
    return RepNCSPELAN4(in_channels, out_channels, out_channels, out_channels // 2)


class GelanBackbone(nn.Module):
    """YOLOv9m's backbone. Gives P3, P4 and P5."""

    def __init__(self, width: float, *, pp_lcnet: bool = False, fc_attention: bool = False) -> None:
        super().__init__()
        first, second, third = (scale_channels(channels, width) for channels in _STEM_CHANNELS)
        self.channels = [scale_channels(channels, width) for channels in _LEVEL_CHANNELS]
        block = PPLRepNCSPELAN4 if pp_lcnet else elan_block
        steps = zip([third, *self.channels[:-1]], self.channels, _PP_LCNET_KERNELS, strict=True)

        self.stem = nn.Sequential(Conv(3, first, 3, 2), Conv(first, second, 3, 2), block(second, third))
        self.halve = nn.ModuleList(
            DepthSepConv(before, after, kernel, stride=2) if pp_lcnet else AConv(before, after)
            for before, after, kernel in steps
        )
        self.stages = nn.ModuleList(block(channels, channels) for channels in self.channels)
        self.attention = FCAttention(self.channels[-1]) if fc_attention else nn.Identity()

    def forward(self, images: Tensor) -> list[Tensor]:
        features, levels = self.stem(images), []
        for downsample, stage in zip(self.halve, self.stages, strict=True):
            features = stage(downsample(features))
            levels.append(features)
        return [*levels[:-1], self.attention(levels[-1])]
