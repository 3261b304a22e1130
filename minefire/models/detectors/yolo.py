"""What every YOLO shares: backbone, neck and head, an optional auxiliary branch and the loss."""

import copy
from typing import NamedTuple

from torch import Tensor, nn

from minefire.models.blocks.fusion import fuse_layers
from minefire.models.heads.dense import DenseOutputs
from minefire.models.losses.task_aligned import task_aligned_loss
from minefire.models.network import Network, Targets

AUXILIARY_GAIN = 0.25


class YoloOutputs(NamedTuple):
    """The main head's predictions, and in training the auxiliary head's."""

    main: DenseOutputs
    auxiliary: DenseOutputs | None


class Yolo(Network):
    """A YOLO detector, assembled from its parts."""

    # The name here of each layer of the Ultralytics model that its starting weights may come from
    ultralytics_names: dict[str, str] = {}

    def __init__(
        self, *, backbone: nn.Module, neck: nn.Module, head: nn.Module, auxiliary: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.backbone, self.neck, self.head, self.auxiliary = backbone, neck, head, auxiliary
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                # YOLO's value. It also bounds the fused weights, which FP16 must hold.
                layer.eps = 1e-3

    def forward(self, images: Tensor) -> YoloOutputs:
        levels = self.backbone(images)
        auxiliary = self.auxiliary(images, levels) if self.training and self.auxiliary is not None else None
        return YoloOutputs(self.head(self.neck(levels)), auxiliary)

    def decode(self, outputs: YoloOutputs) -> tuple[Tensor, Tensor]:
        return outputs.main.boxes(), outputs.main.class_logits.float().sigmoid()

    def deployed(self) -> "Yolo":
        network = copy.deepcopy(self)
        network.auxiliary = None
        fuse_layers(network)
        return network.eval()


def yolo_loss(
    network: Yolo, images: Tensor, targets: Targets, *, use_mpdiou: bool = False
) -> dict[str, Tensor]:
    main, auxiliary = network(images)
    terms = task_aligned_loss(main, targets, images, use_mpdiou=use_mpdiou)
    if auxiliary is not None:
        auxiliary_terms = task_aligned_loss(auxiliary, targets, images, use_mpdiou=use_mpdiou)
        terms["auxiliary"] = AUXILIARY_GAIN * sum(auxiliary_terms.values(), images.new_zeros(()))
    # YOLO's published learning rates are for a loss that grows with the batch.
    return {name: term * len(images) for name, term in terms.items()}
