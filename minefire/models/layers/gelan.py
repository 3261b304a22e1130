"""YOLOv9m's backbone and neck (Wang et al., GELAN), with PPL-YOLO-F-C's changes as options."""

from collections.abc import Sequence

from torch import Tensor, nn

from minefire.models.layers.carafe import CARAFE
from minefire.models.layers.conv import scale_channels
from minefire.models.layers.fc_attention import FCAttention
from minefire.models.layers.path_aggregation import PathAggregation
from minefire.models.layers.pp_lcnet import DepthSepConv, PPLRepNCSPELAN4
from minefire.models.layers.ultralytics_parts import SPPELAN, AConv, Conv, RepNCSPELAN4

_STEM_CHANNELS = (32, 64, 128)
_LEVEL_CHANNELS = (240, 360, 480)
_BOTTOM_UP_CHANNELS = (184, 240)  # The authors write 180, and their parser rounds it up.
_PP_LCNET_KERNELS = (3, 5, 5)


def _elan(in_channels: int, out_channels: int) -> nn.Module:
    return RepNCSPELAN4(in_channels, out_channels, out_channels, out_channels // 2)


class GelanBackbone(nn.Module):
    """Gives P3, P4 and P5."""

    def __init__(self, width: float, *, pp_lcnet: bool = False, fc_attention: bool = False) -> None:
        super().__init__()
        first, second, third = (scale_channels(channels, width) for channels in _STEM_CHANNELS)
        self.channels = [scale_channels(channels, width) for channels in _LEVEL_CHANNELS]
        block = PPLRepNCSPELAN4 if pp_lcnet else _elan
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
        for halve, stage in zip(self.halve, self.stages, strict=True):
            features = stage(halve(features))
            levels.append(features)
        return [*levels[:-1], self.attention(levels[-1])]


def gelan_neck(channels: Sequence[int], width: float, *, carafe: bool) -> PathAggregation:
    """Each level keeps its width."""
    p3, p4, p5 = channels
    from_p3, from_p4 = (scale_channels(count, width) for count in _BOTTOM_UP_CHANNELS)
    return PathAggregation(
        pool=SPPELAN(p5, p5, p5 // 2),
        enlarge=(CARAFE(count) if carafe else nn.Upsample(scale_factor=2) for count in (p5, p4)),
        laterals=[nn.Identity()] * 2,
        top_down=[_elan(p5 + p4, p4), _elan(p4 + p3, p3)],
        halve=[AConv(p3, from_p3), AConv(p4, from_p4)],
        bottom_up=[_elan(from_p3 + p4, p4), _elan(from_p4 + p5, p5)],
        finish=[nn.Identity()] * 3,
    )
