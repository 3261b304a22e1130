"""`minefire-nano`, the detector for CPU nodes: MobileNetV4, CAPAN, DFL and MPDIoU."""

import math

import torch
from torch import Tensor, nn

from minefire.models.backbones.timm_backbone import TimmBackbone
from minefire.models.blocks.conv import ConvBlock, scale_channels
from minefire.models.heads.dense import BINS, DenseOutputs, dense_outputs
from minefire.models.losses.task_aligned import task_aligned_loss
from minefire.models.necks.capan import CAPAN
from minefire.models.network import Model, Network, Targets
from minefire.models.recipe import Recipe

BACKBONE = "mobilenetv4_conv_small"
STRIDES = (8, 16, 32, 64)


class LevelHead(nn.Module):
    """One level's class and box predictors."""

    def __init__(self, channels: int, num_classes: int, stride: int) -> None:
        super().__init__()
        # At stride 8, a 3×3 tower would cost as much as the neck.
        self.tower = ConvBlock(channels, channels, 1 if stride == STRIDES[0] else 3)
        self.classes = nn.Conv2d(channels, num_classes, 1)
        self.edges = nn.Conv2d(channels, 4 * BINS, 1)
        # Starting at a low object prior and boxes five cells wide saves the first epochs.
        self.classes.bias = nn.Parameter(torch.full((num_classes,), math.log(stride**2 / 320**2)))
        self.edges.bias = nn.Parameter((-0.35 * torch.arange(BINS)).repeat(4))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        features = self.tower(features)
        return self.classes(features), self.edges(features)


class Nano(Network):
    """The `minefire-nano` network."""

    backbone: TimmBackbone

    def __init__(self, channels: int, num_classes: int) -> None:
        super().__init__()
        self.backbone = TimmBackbone(BACKBONE)
        self.backbone.drop_last_stage()
        self.neck = CAPAN(self.backbone.channels, channels, levels=len(STRIDES), separable_finest=True)
        self.heads = nn.ModuleList(LevelHead(channels, num_classes, stride) for stride in STRIDES)

    def forward(self, images: Tensor) -> DenseOutputs:
        levels = self.neck(self.backbone(images))
        classes, edges = zip(
            *(head(level) for head, level in zip(self.heads, levels, strict=True)), strict=True
        )
        return dense_outputs(classes, edges, STRIDES)

    def decode(self, outputs: DenseOutputs) -> tuple[Tensor, Tensor]:
        return outputs.boxes(), outputs.class_logits.float().sigmoid()


def nano_loss(network: Nano, images: Tensor, targets: Targets) -> dict[str, Tensor]:
    return task_aligned_loss(network(images), targets, images, use_mpdiou=True)


def build(recipe: Recipe, num_classes: int) -> Model:
    network = Nano(scale_channels(64, recipe.width), num_classes)
    if recipe.weights != "scratch":
        network.backbone.freeze_slow_layers(stages=1)
        network.backbone.freeze_statistics()
    return Model(network, nano_loss)
