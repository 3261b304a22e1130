"""The models that the papers compare with, and two newer YOLOs.

Each has the recipe of the paper that lists it; the first paper's, if both or neither do.
"""

from minefire.models.catalogue_papers import (
    EFFICIENTNET_SWITCHES,
    EFFICIENTNET_WEIGHTS,
    capan_paper_recipe,
    ppl_paper_recipe,
)
from minefire.models.entry import Entry

_NEW_HEAD = "Anchor-free DFL head and task-aligned loss, not anchors."

PEERS = [
    Entry(
        "faster_rcnn",
        ppl_paper_recipe("faster-rcnn", "timm/resnet50.a1_in1k", narrow_backbone=False),
        "ResNet-50 with FPN and RoIAlign, not VGG-16; always 300 proposals, by Fast NMS.",
    ),
    Entry(
        "ssd",
        capan_paper_recipe("ssd"),
        "SSD512 from scratch, with BatchNorm and no L2 norm; negatives are mined over the batch.",
    ),
    Entry(
        "efficientdet",
        capan_paper_recipe("efficientdet", EFFICIENTNET_WEIGHTS, **EFFICIENTNET_SWITCHES),
        "D0. The first BiFPN layer has one projection of P4 and P5, not two.",
    ),
    Entry("ultralytics_peers", capan_paper_recipe("yolov3"), f"Ultralytics' version, with SiLU. {_NEW_HEAD}"),
    Entry("yolov4", capan_paper_recipe("yolov4"), f"{_NEW_HEAD} No DropBlock."),
    Entry("ultralytics_peers", ppl_paper_recipe("yolov5m"), f"Ultralytics' version. {_NEW_HEAD}"),
    Entry("yolov7", ppl_paper_recipe("yolov7"), f"{_NEW_HEAD} No implicit layers."),
    Entry("ultralytics_peers", ppl_paper_recipe("yolov8m")),
    Entry("ultralytics_peers", ppl_paper_recipe("yolo11n")),
    Entry(
        "ultralytics_peers",
        ppl_paper_recipe("yolo26n"),
        "Its one-to-many head with NMS, not its NMS-free head.",
    ),
]
