"""EfficientNet-B0, with a recipe's width and frozen layers."""

from typing import Any

from timm.models import register_model
from timm.models.efficientnet import _gen_efficientnet
from torch import nn

from minefire.core.errors import MinefireError
from minefire.models.backbones.timm_backbone import TimmBackbone
from minefire.models.recipe import Recipe


@register_model
def efficientnet_b0_any_width(**options: Any) -> nn.Module:
    """timm's own `efficientnet_b0` refuses a `channel_multiplier`."""
    return _gen_efficientnet("efficientnet_b0", **options)


def backbone_width(recipe: Recipe) -> float:
    """ImageNet weights fit only a whole backbone, so `width` reaches it only on request."""
    return recipe.width if recipe.switches["narrow_backbone"] else 1


def efficientnet_b0(recipe: Recipe) -> TimmBackbone:
    backbone = TimmBackbone(efficientnet_b0_any_width.__name__, backbone_width(recipe))
    if recipe.switches["partly_frozen"]:
        if recipe.weights == "scratch":
            raise MinefireError(
                f"{recipe.model}: `partly_frozen` would keep random weights. Switch it off or set `weights`."
            )
        backbone.freeze_slow_layers(stages=2)
    return backbone
