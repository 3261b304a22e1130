"""`minefire-nano`'s pretrained backbone, as a layer of an Ultralytics definition."""

from minefire.models.backbones.timm_backbone import TimmBackbone
from minefire.models.detectors.nano import BACKBONE
from minefire.models.weights import load_starting_weights


class PeerBackbone(TimmBackbone):
    """In a module of its own, since a checkpoint imports it by name."""

    channels = [64, 96, 960]

    def __init__(self, weights: str) -> None:
        super().__init__(BACKBONE)
        load_starting_weights(self, weights)
