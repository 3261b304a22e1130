"""EfficientDet-D0 (Tan et al.): EfficientNet-B0, three BiFPN layers and nine anchors to a cell."""

import math
from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from minefire.models.backbones.efficientnet import efficientnet_b0
from minefire.models.backbones.timm_backbone import TimmBackbone
from minefire.models.blocks.conv import scale_channels
from minefire.models.heads.anchors import (
    UNSCALED,
    AnchorOutputs,
    anchor_outputs,
    anchor_shapes,
    boxes_to_offsets,
    offsets_to_boxes,
)
from minefire.models.losses.anchor_matching import match_anchors
from minefire.models.losses.focal import focal_loss
from minefire.models.necks.bifpn import BiFPN, separable_conv
from minefire.models.network import Model, Network, Targets
from minefire.models.recipe import Recipe

STRIDES = (8, 16, 32, 64, 128)
SHAPES = [
    anchor_shapes((4 * stride * 2 ** (step / 3) for step in range(3)), (1, 2, 1 / 2)) for stride in STRIDES
]
_DEPTH = 3
_PRIOR_PROBABILITY = 0.01
BOX_GAIN = 50 / 4  # The authors weigh the mean over a box's four offsets by 50.


class SharedTower(nn.Module):
    """The levels share the convolutions, and each has its own BatchNorm."""

    def __init__(self, channels: int, per_anchor: int, *, bias: float) -> None:
        super().__init__()
        self.convs = nn.ModuleList(separable_conv(channels, channels) for _ in range(_DEPTH))
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels) for _ in range(len(STRIDES) * _DEPTH))
        self.predict = separable_conv(channels, len(SHAPES[0]) * per_anchor, bias=True)
        nn.init.constant_(self.predict[-1].get_parameter("bias"), bias)

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        maps, norms = [], iter(self.norms)
        for features in levels:
            for convolve in self.convs:
                features = F.silu(next(norms)(convolve(features)))
            maps.append(self.predict(features))
        return maps


class EfficientDet(Network):
    """EfficientNet, BiFPN and anchor-based class and box towers."""

    def __init__(self, backbone: TimmBackbone, channels: int, num_classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.neck = BiFPN(backbone.channels, channels, layers=_DEPTH)
        self.classes = SharedTower(channels, num_classes, bias=-math.log(1 / _PRIOR_PROBABILITY - 1))
        self.offsets = SharedTower(channels, 4, bias=0)

    def forward(self, images: Tensor) -> AnchorOutputs:
        levels = self.neck(self.backbone(images))
        return anchor_outputs(self.classes(levels), self.offsets(levels), STRIDES, SHAPES)

    def decode(self, outputs: AnchorOutputs) -> tuple[Tensor, Tensor]:
        scores = outputs.class_logits.float().sigmoid()
        return offsets_to_boxes(outputs.anchors, outputs.offsets, UNSCALED), scores


def efficientdet_loss(network: EfficientDet, images: Tensor, targets: Targets) -> dict[str, Tensor]:
    logits, offsets, anchors = network(images)
    matches = match_anchors(anchors, targets, positive_iou=0.5, background_iou=0.5)
    positive = matches.class_ids >= 0
    count = positive.sum().clamp(min=1)
    target = boxes_to_offsets(anchors.expand_as(matches.boxes)[positive], matches.boxes[positive], UNSCALED)
    return {
        "class": focal_loss(logits, matches.class_ids, targets.labelled, gamma=1.5, alpha=0.25).sum() / count,
        "box": BOX_GAIN * F.huber_loss(offsets[positive].float(), target, reduction="sum", delta=0.1) / count,
    }


def build(recipe: Recipe, num_classes: int) -> Model:
    network = EfficientDet(efficientnet_b0(recipe), scale_channels(64, recipe.width), num_classes)
    return Model(network, efficientdet_loss)
