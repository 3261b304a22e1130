"""YOLOv9m's neck (Wang et al., GELAN), with PPL-YOLO-F-C's CARAFE as an option."""

from collections.abc import Sequence

from torch import nn

from minefire.models.backbones.gelan import elan_block
from minefire.models.blocks.carafe import CARAFE
from minefire.models.blocks.conv import scale_channels
from minefire.models.blocks.ultralytics_parts import SPPELAN, AConv
from minefire.models.necks.pan import PathAggregation

_BOTTOM_UP_CHANNELS = (184, 240)  # The authors write 180, and their parser rounds it up.


def gelan_neck(channels: Sequence[int], width: float, *, carafe: bool) -> PathAggregation:
    """Each level keeps its width."""
    p3, p4, p5 = channels
    from_p3, from_p4 = (scale_channels(count, width) for count in _BOTTOM_UP_CHANNELS)
    return PathAggregation(
        pool=SPPELAN(p5, p5, p5 // 2),
        upsample=(CARAFE(count) if carafe else nn.Upsample(scale_factor=2) for count in (p5, p4)),
        laterals=[nn.Identity()] * 2,
        top_down=[elan_block(p5 + p4, p4), elan_block(p4 + p3, p3)],
        downsample=[AConv(p3, from_p3), AConv(p4, from_p4)],
        bottom_up=[elan_block(from_p3 + p4, p4), elan_block(from_p4 + p5, p5)],
        finish=[nn.Identity()] * 3,
    )
