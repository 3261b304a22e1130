"""What a detector gives the trainer and the exporter."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

SIZE_MULTIPLE = 32  # Input sides are multiples of this.


class Targets(NamedTuple):
    """A batch's ground truth."""

    boxes: Tensor  # [batch, max boxes, 4], x1 y1 x2 y2 in input pixels; padding is zero
    class_ids: Tensor  # [batch, max boxes]; padding is -1. There is always at least one column.
    labelled: Tensor  # [batch, classes], bool; an unlabelled class is not background

    def to(self, device: torch.device) -> "Targets":
        return Targets(*(part.to(device, non_blocking=True) for part in self))


class Network(nn.Module):
    """A detector network. Takes float RGB images from 0 to 1, as [batch, 3, height, width]."""

    backbone: nn.Module  # Where hub weights go, and what `Recipe.backbone_rate` slows.

    def decode(self, outputs: Any) -> tuple[Tensor, Tensor]:
        """From `forward`'s outputs to boxes [batch, N, 4] in pixels and scores [batch, N, classes]."""
        raise NotImplementedError

    def detect(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.decode(self(images))

    def deployed(self) -> "Network":
        """A copy for inference, without the parts that only training needs."""
        return copy.deepcopy(self).eval()


# Runs the network on a batch and returns its weighted loss terms, which the trainer adds up.
Loss = Callable[[Any, Tensor, Targets], dict[str, Tensor]]


@dataclass(frozen=True)
class Model:
    """A network and its loss."""

    network: Network
    loss: Loss
