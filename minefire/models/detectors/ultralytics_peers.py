"""The peers whose definitions Ultralytics ships."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from minefire.core.errors import MinefireError
from minefire.models.blocks.ultralytics_parts import published_layers
from minefire.models.detectors.yolo import Yolo, yolo_loss
from minefire.models.heads.yolo import YoloHead
from minefire.models.network import Model
from minefire.models.recipe import Recipe

_DEFINITIONS = {
    "yolov3": ("v3/yolov3.yaml", None),
    "yolov5m": ("v5/yolov5.yaml", "m"),
    "yolov8m": ("v8/yolov8.yaml", "m"),
    "yolo11n": ("11/yolo11.yaml", "n"),
    "yolo26n": ("26/yolo26.yaml", "n"),
}


class Backbone(nn.ModuleList):
    """Gives every layer's output, because the neck picks them by number."""

    def forward(self, features: Tensor) -> list[Tensor]:
        outputs = []
        for layer in self:
            features = layer(features)
            outputs.append(features)
        return outputs


class Neck(nn.Module):
    """Runs layers that name their inputs by index, as Ultralytics' definitions do."""

    def __init__(self, layers: list[Any], for_head: list[int]) -> None:
        super().__init__()
        self.layers, self.for_head = nn.ModuleList(layers), for_head
        self.sources: list[int | list[int]] = [layer.f for layer in layers]

    def forward(self, earlier: Sequence[Tensor]) -> list[Tensor]:
        outputs = list(earlier)
        for layer, source in zip(self.layers, self.sources, strict=True):
            outputs.append(
                layer(outputs[source] if isinstance(source, int) else [outputs[i] for i in source])
            )
        return [outputs[index] for index in self.for_head]


def _attention_is_uneven(layer: Any) -> bool:
    return hasattr(layer, "num_heads") and layer.proj.conv.in_channels % layer.num_heads != 0


def build(recipe: Recipe, num_classes: int) -> Model:
    backbone, neck, detect = published_layers(*_DEFINITIONS[recipe.model], recipe.width, num_classes)
    if any(map(_attention_is_uneven, nn.ModuleList(backbone + neck).modules())):
        raise MinefireError(
            f"{recipe.model}: its attention heads cannot divide a `width` of {recipe.width}. "
            "Use a multiple of 0.5, or less than 1.4."
        )
    head = YoloHead(class_towers=detect.cv3, edge_towers=detect.cv2)
    network = Yolo(backbone=Backbone(backbone), neck=Neck(neck, detect.f), head=head)
    network.ultralytics_names = (
        {str(layer.i): f"backbone.{index}" for index, layer in enumerate(backbone)}
        | {str(layer.i): f"neck.layers.{index}" for index, layer in enumerate(neck)}
        | {f"{detect.i}.cv2": "head.edge_towers", f"{detect.i}.cv3": "head.class_towers"}
    )
    return Model(network, yolo_loss)
