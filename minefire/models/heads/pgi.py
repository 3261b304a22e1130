"""YOLOv9's programmable gradient information: an auxiliary branch that only training runs."""

from collections.abc import Sequence

from torch import Tensor, nn

from minefire.models.backbones.gelan import GelanBackbone
from minefire.models.blocks.ultralytics_parts import CBFuse, CBLinear
from minefire.models.heads.dense import DenseOutputs


class AuxiliaryBranch(nn.Module):
    """A second backbone on the image, with its own head.

    Each stage adds projections of the main backbone's level of that size and of the coarser ones.
    They are the path by which the branch's gradients reach the main backbone.
    """

    def __init__(self, width: float, head: nn.Module) -> None:
        super().__init__()
        self.backbone = GelanBackbone(width)
        channels = self.backbone.channels
        self.project = nn.ModuleList(
            CBLinear(own, channels[: level + 1]) for level, own in enumerate(channels)
        )
        self.add = nn.ModuleList(CBFuse([level] * len(channels)) for level in range(len(channels)))
        self.head = head

    def forward(self, images: Tensor, main_levels: Sequence[Tensor]) -> DenseOutputs:
        projections = [project(level) for project, level in zip(self.project, main_levels, strict=True)]
        features, levels = self.backbone.stem(images), []
        stages = zip(self.backbone.halve, self.add, self.backbone.stages, strict=True)
        for level, (downsample, add, stage) in enumerate(stages):
            features = stage(add([*projections[level:], downsample(features)]))
            levels.append(features)
        return self.head(levels)
