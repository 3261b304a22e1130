"""An EfficientNet or MobileNet from timm, cut at strides 8, 16 and 32."""

from typing import Self

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn


class TimmBackbone(nn.Module):
    """Normalises the image and gives P3, P4 and P5."""

    mean: Tensor
    gain: Tensor

    def __init__(self, architecture: str, width: float = 1) -> None:
        """Hub weights fit only a `width` of 1."""
        super().__init__()
        scaled = {} if width == 1 else {"channel_multiplier": width}
        self.body = timm.create_model(architecture, features_only=True, out_indices=(2, 3, 4), **scaled)
        self.channels: list[int] = self.body.feature_info.channels()
        self.frozen: list[nn.Module] = []
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN).view(1, 3, 1, 1), persistent=False)
        self.register_buffer(
            "gain", 1 / torch.tensor(IMAGENET_DEFAULT_STD).view(1, 3, 1, 1), persistent=False
        )

    def freeze_slow_layers(self, stages: int) -> None:
        """Keeps the pretrained weights of the stem, the first `stages` and the depthwise layers.

        Their gradients are most of a step on a CPU.
        """
        self.frozen = [self.body.conv_stem, self.body.bn1, *self.body.blocks[:stages]]
        depthwise = [layer for layer in self.modules() if isinstance(layer, nn.Conv2d) and layer.groups > 1]
        for layer in (*self.frozen, *depthwise):
            layer.requires_grad_(False)

    def freeze_statistics(self) -> None:
        """Keeps the pretrained BatchNorm statistics, which are steadier than a small batch's."""
        self.frozen += [layer for layer in self.modules() if isinstance(layer, nn.BatchNorm2d)]

    def drop_last_stage(self) -> None:
        """A MobileNet ends by widening its features for the classifier, which a neck would only undo."""
        self.channels[-1] = self.body.blocks[-1][0].conv.in_channels
        self.body.blocks[-1] = nn.Identity()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for layer in self.frozen:
            layer.eval()
        return self

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.body((images - self.mean) * self.gain))
