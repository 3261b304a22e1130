"""FCOS, and the CAPAN paper's detector, which is FCOS with another neck and DFL."""

from typing import Literal

from torch import Tensor, nn

from minefire.core.errors import MinefireError
from minefire.core.settings import Settings, validated
from minefire.models.backbones.efficientnet import efficientnet_b0
from minefire.models.blocks.conv import CoarseConvBlock, scale_channels
from minefire.models.heads.fcos import STRIDES, FcosHead, FcosOutputs
from minefire.models.losses.fcos import multi_loss
from minefire.models.necks.capan import CAPAN, EcaPosition
from minefire.models.necks.fpn import FPN
from minefire.models.network import Model, Network, Targets
from minefire.models.recipe import Recipe


class Switches(Settings):
    """The architecture options of `fcos` and `capan`."""

    neck: Literal["fpn", "pan", "capan"]
    eca: EcaPosition
    dfl: bool
    narrow_backbone: bool
    partly_frozen: bool


class AnchorFree(Network):
    """An FCOS detector with any neck."""

    def __init__(self, *, backbone: nn.Module, neck: nn.Module, head: FcosHead) -> None:
        super().__init__()
        self.backbone, self.neck, self.head = backbone, neck, head

    def forward(self, images: Tensor) -> FcosOutputs:
        return self.head(self.neck(self.backbone(images)))

    def decode(self, outputs: FcosOutputs) -> tuple[Tensor, Tensor]:
        centerness = outputs.centerness_logits.float().sigmoid()
        return outputs.dense.boxes(), outputs.dense.class_logits.float().sigmoid() * centerness[..., None]


def anchor_free_loss(network: AnchorFree, images: Tensor, targets: Targets) -> dict[str, Tensor]:
    return multi_loss(network(images), targets)


def build(recipe: Recipe, num_classes: int) -> Model:
    switches = validated(Switches, recipe.switches, f"the switches of {recipe.model}")
    if switches.neck == "fpn" and switches.eca != "none":
        raise MinefireError(
            f"{recipe.model}: the neck `fpn` has no ECA. Set `eca` to none, or `neck` to capan."
        )
    backbone, channels = efficientnet_b0(recipe), scale_channels(256, recipe.width)
    neck: nn.Module
    if switches.neck == "fpn":
        neck = FPN(backbone.channels, channels, levels=len(STRIDES))
    else:
        neck = CAPAN(
            backbone.channels,
            channels,
            levels=len(STRIDES),
            eca=switches.eca,
            shortcuts=switches.neck == "capan",
            block=CoarseConvBlock,
        )
    head = FcosHead(channels, num_classes, dfl=switches.dfl)
    return Model(AnchorFree(backbone=backbone, neck=neck, head=head), anchor_free_loss)
