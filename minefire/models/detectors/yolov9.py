"""YOLOv9m, and PPL-YOLO-F-C, which is YOLOv9m with four switches on."""

from functools import partial

from minefire.models.backbones.gelan import GelanBackbone
from minefire.models.detectors.yolo import Yolo, yolo_loss
from minefire.models.heads.pgi import AuxiliaryBranch
from minefire.models.heads.yolo import yolov9_head
from minefire.models.necks.gelan import gelan_neck
from minefire.models.network import Model
from minefire.models.recipe import Recipe

_ULTRALYTICS_NAMES = (
    {str(index): f"backbone.stem.{index}" for index in range(3)}
    | {str(3 + 2 * level): f"backbone.halve.{level}" for level in range(3)}
    | {str(4 + 2 * level): f"backbone.stages.{level}" for level in range(3)}
    | {"9": "neck.pool", "12": "neck.top_down.0", "15": "neck.top_down.1"}
    | {"16": "neck.halve.0", "18": "neck.bottom_up.0", "19": "neck.halve.1", "21": "neck.bottom_up.1"}
    | {"22.cv2": "head.edge_towers", "22.cv3": "head.class_towers"}
)


def build(recipe: Recipe, num_classes: int) -> Model:
    on, width = {name: bool(value) for name, value in recipe.switches.items()}, recipe.width
    backbone = GelanBackbone(width, pp_lcnet=on["pp_lcnet"], fc_attention=on["fc_attention"])
    new_head = partial(yolov9_head, backbone.channels, width, num_classes)
    network = Yolo(
        backbone=backbone,
        neck=gelan_neck(backbone.channels, width, carafe=on["carafe"]),
        head=new_head(),
        auxiliary=AuxiliaryBranch(width, new_head()) if on["pgi"] else None,
    )
    network.ultralytics_names = _ULTRALYTICS_NAMES
    return Model(network, partial(yolo_loss, use_mpdiou=on["mpdiou"]))
