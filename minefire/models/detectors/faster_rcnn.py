"""Faster R-CNN (Ren et al.) with ResNet-50 and a feature pyramid, from torchvision's parts."""

from collections import OrderedDict
from typing import NamedTuple

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor
from torch.nn import functional as F
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops.feature_pyramid_network import FeaturePyramidNetwork, LastLevelMaxPool

from minefire.models.backbones.efficientnet import backbone_width
from minefire.models.blocks.conv import scale_channels
from minefire.models.heads.anchors import (
    SCALED,
    UNSCALED,
    AnchorOutputs,
    anchor_outputs,
    anchor_shapes,
    boxes_to_offsets,
    offsets_to_boxes,
)
from minefire.models.heads.roi import POOLED_SIDE, pool_regions, propose
from minefire.models.losses.anchor_matching import BACKGROUND, IGNORED, match_anchors, softmax_loss
from minefire.models.network import Model, Network, Targets
from minefire.models.recipe import Recipe

STRIDES = (4, 8, 16, 32, 64)
SHAPES = [anchor_shapes([8 * stride], (1 / 2, 1, 2)) for stride in STRIDES]
SAMPLED_ANCHORS, SAMPLED_REGIONS = 256, 128


class RpnOutputs(NamedTuple):
    """The region proposal network's outputs, and the features to pool from."""

    objects: AnchorOutputs
    proposals: Tensor  # [batch, proposals, 4]
    levels: list[Tensor]  # P2 to P5


class FasterRCNN(Network):
    """A two-stage detector: `forward` proposes regions, and `decode` classifies them."""

    def __init__(self, width: float, resnet_width: float, num_classes: int) -> None:
        super().__init__()
        stages = [scale_channels(count, resnet_width) for count in (64, 128, 256, 512)]
        channels, hidden = scale_channels(256, width), scale_channels(1024, width)
        self.backbone = timm.create_model(
            "resnet50", features_only=True, out_indices=(1, 2, 3, 4), channels=stages
        )
        self.neck = FeaturePyramidNetwork([4 * count for count in stages], channels, LastLevelMaxPool())
        self.objects = RPNHead(channels, len(SHAPES[0]))
        self.describe = TwoMLPHead(channels * POOLED_SIDE**2, hidden)
        self.predict = FastRCNNPredictor(hidden, 1 + num_classes)

    def forward(self, images: Tensor) -> RpnOutputs:
        mean, std = images.new_tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD]).view(2, 3, 1, 1).unbind()
        features = self.backbone((images - mean) / std)
        levels = list(self.neck(OrderedDict(enumerate(features))).values())
        logits, offsets = self.objects(levels)
        objects = anchor_outputs(logits, offsets, STRIDES, SHAPES)
        return RpnOutputs(objects, propose(objects, images.shape[3], images.shape[2]), levels[:-1])

    def second_stage(self, levels: list[Tensor], regions: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [batch, regions, 1 + classes] and offsets [batch, regions, classes, 4]."""
        logits, offsets = self.predict(self.describe(pool_regions(levels, STRIDES[:-1], regions)))
        shape = (-1, regions.shape[1], logits.shape[1])
        return logits.view(shape), offsets.view(*shape, 4)[:, :, 1:]

    def decode(self, outputs: RpnOutputs) -> tuple[Tensor, Tensor]:
        """Each class has its own box, so each region gives one row for each class."""
        logits, offsets = self.second_stage(outputs.levels, outputs.proposals)
        boxes = offsets_to_boxes(outputs.proposals[:, :, None], offsets, SCALED)
        scores = logits.float().softmax(-1)[..., 1:]
        classes = torch.arange(scores.shape[-1], device=scores.device)
        return boxes.flatten(1, 2), (scores[..., None] * (classes[:, None] == classes)).flatten(1, 2)


def _sample(class_ids: Tensor, count: int, positive_fraction: float) -> Tensor:
    """Random indices, [batch, count]: positives up to their fraction, then background, then the rest."""
    priority = torch.rand(class_ids.shape, device=class_ids.device)
    positive = class_ids >= 0
    cutoff = (priority * positive).topk(int(count * positive_fraction)).values[:, -1:]
    return (priority + (class_ids == BACKGROUND) + 2 * (positive & (priority >= cutoff))).topk(count).indices


def _proposal_loss(objects: AnchorOutputs, targets: Targets) -> dict[str, Tensor]:
    class_ids, boxes = match_anchors(objects.anchors, targets, positive_iou=0.7, background_iou=0.3)
    # Objectness has no classes, so background is certain only where all that the batch labels is labelled.
    certain = (targets.labelled == targets.labelled.any(0)).all(1, keepdim=True)
    class_ids = torch.where(certain | (class_ids >= 0), class_ids, IGNORED)
    picked = torch.arange(len(boxes), device=boxes.device)[:, None], _sample(class_ids, SAMPLED_ANCHORS, 0.5)
    positive, counted = class_ids[picked] >= 0, class_ids[picked] != IGNORED

    logits = objects.class_logits[picked][..., 0].float()
    target = boxes_to_offsets(objects.anchors[picked[1]][positive], boxes[picked][positive], UNSCALED)
    box_loss = F.smooth_l1_loss(
        objects.offsets[picked][positive].float(), target, reduction="sum", beta=1 / 9
    )
    return {
        "objectness": F.binary_cross_entropy_with_logits(logits, positive.float(), counted.float()),
        "proposal_box": box_loss / positive.numel(),
    }


def _region_loss(network: FasterRCNN, first: RpnOutputs, targets: Targets) -> dict[str, Tensor]:
    regions = torch.cat((first.proposals, targets.boxes), dim=1)
    class_ids, boxes = match_anchors(regions, targets, positive_iou=0.5, background_iou=0.5)
    picked = torch.arange(len(boxes), device=boxes.device)[:, None], _sample(class_ids, SAMPLED_REGIONS, 0.25)
    regions, class_ids, boxes = regions[picked], class_ids[picked], boxes[picked]
    logits, offsets = network.second_stage(first.levels, regions)

    images, slots = (class_ids >= 0).nonzero(as_tuple=True)
    target = boxes_to_offsets(regions[images, slots], boxes[images, slots], SCALED)
    own_offsets = offsets[images, slots, class_ids[images, slots]].float()
    return {
        "class": softmax_loss(logits, class_ids, targets.labelled).mean(),
        "box": F.smooth_l1_loss(own_offsets, target, reduction="sum", beta=1 / 9) / class_ids.numel(),
    }


def faster_rcnn_loss(network: FasterRCNN, images: Tensor, targets: Targets) -> dict[str, Tensor]:
    first = network(images)
    return _proposal_loss(first.objects, targets) | _region_loss(network, first, targets)


def build(recipe: Recipe, num_classes: int) -> Model:
    return Model(FasterRCNN(recipe.width, backbone_width(recipe), num_classes), faster_rcnn_loss)
