"""SSD512 (Liu et al.) on torchvision's VGG-16."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.vgg import make_layers

from minefire.models.backbones.stages import Stages
from minefire.models.blocks.conv import CoarseConvBlock, ConvBlock, scale_channels
from minefire.models.heads.anchors import (
    SCALED,
    AnchorOutputs,
    anchor_outputs,
    anchor_shapes,
    boxes_to_offsets,
    offsets_to_boxes,
)
from minefire.models.losses.anchor_matching import match_anchors, softmax_loss
from minefire.models.network import Model, Network, Targets
from minefire.models.recipe import Recipe

STRIDES = (8, 16, 32, 64, 128, 256, 512)
_SIDES = (20, 51, 133, 215, 297, 379, 461, 543)  # The authors' default boxes for COCO, in pixels
_RATIOS_3, _RATIOS_5 = (1, 2, 1 / 2), (1, 2, 1 / 2, 3, 1 / 3)
SHAPES = [
    anchor_shapes([_SIDES[level]], ratios) + anchor_shapes([(_SIDES[level] * _SIDES[level + 1]) ** 0.5], [1])
    for level, ratios in enumerate(
        (_RATIOS_3, _RATIOS_5, _RATIOS_5, _RATIOS_5, _RATIOS_5, _RATIOS_3, _RATIOS_3)
    )
]
NEGATIVES_PER_POSITIVE = 3


def _extra_stage(in_channels: int, channels: int) -> nn.Module:
    return nn.Sequential(
        ConvBlock(in_channels, channels // 2, 1), CoarseConvBlock(channels // 2, channels, stride=2)
    )


class SSD(Network):
    """A single-shot detector with seven levels of default boxes."""

    def __init__(self, width: float, num_classes: int) -> None:
        super().__init__()
        c1, c2, c3, c4, wide = (scale_channels(count, width) for count in (64, 128, 256, 512, 1024))
        conv5_to_7 = nn.Sequential(
            nn.MaxPool2d(2),
            *(ConvBlock(c4, c4) for _ in range(3)),
            nn.MaxPool2d(3, stride=1, padding=1),
            nn.Conv2d(c4, wide, 3, padding=6, dilation=6, bias=False),
            nn.BatchNorm2d(wide),
            nn.ReLU(inplace=True),
            ConvBlock(wide, wide, 1),
        )
        self.backbone = Stages(
            make_layers([c1, c1, "M", c2, c2, "M", c3, c3, c3, "M"], batch_norm=True),
            nn.Sequential(ConvBlock(c3, c4), ConvBlock(c4, c4), ConvBlock(c4, c4)),
            conv5_to_7,
            *map(_extra_stage, (wide, c4, c3, c3, c3), (c4, c3, c3, c3, c3)),
        )
        levels = list(zip((c4, wide, c4, c3, c3, c3, c3), map(len, SHAPES), strict=True))
        self.classes = nn.ModuleList(
            nn.Conv2d(channels, anchors * (1 + num_classes), 3, padding=1) for channels, anchors in levels
        )
        self.offsets = nn.ModuleList(
            nn.Conv2d(channels, anchors * 4, 3, padding=1) for channels, anchors in levels
        )

    def forward(self, images: Tensor) -> AnchorOutputs:
        levels = self.backbone(images)
        classes = [predict(level) for predict, level in zip(self.classes, levels, strict=True)]
        offsets = [predict(level) for predict, level in zip(self.offsets, levels, strict=True)]
        return anchor_outputs(classes, offsets, STRIDES, SHAPES)

    def decode(self, outputs: AnchorOutputs) -> tuple[Tensor, Tensor]:
        scores = outputs.class_logits.float().softmax(-1)[..., 1:]
        return offsets_to_boxes(outputs.anchors, outputs.offsets, SCALED), scores


def multibox_loss(network: SSD, images: Tensor, targets: Targets) -> dict[str, Tensor]:
    logits, offsets, anchors = network(images)
    matches = match_anchors(anchors, targets, positive_iou=0.5, background_iou=0.5)
    positive = matches.class_ids >= 0
    count = max(int(positive.sum()), 1)

    # Mined over the whole batch: image by image, an image without boxes would get no negatives.
    losses = softmax_loss(logits, matches.class_ids, targets.labelled)
    negatives = losses[~positive]
    hardest = negatives.topk(min(NEGATIVES_PER_POSITIVE * count, len(negatives))).values

    target = boxes_to_offsets(anchors.expand_as(matches.boxes)[positive], matches.boxes[positive], SCALED)
    return {
        "class": torch.cat((losses[positive], hardest)).sum() / count,
        "box": F.smooth_l1_loss(offsets[positive].float(), target, reduction="sum") / count,
    }


def build(recipe: Recipe, num_classes: int) -> Model:
    return Model(SSD(recipe.width, num_classes), multibox_loss)
