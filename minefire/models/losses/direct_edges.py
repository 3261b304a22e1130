"""YOLO26's loss: the task-aligned loss with an L1 term on the edges in place of DFL."""

from torch import Tensor

from minefire.models.layers.direct_edges import DirectOutputs
from minefire.models.losses.iou import ciou
from minefire.models.losses.task_aligned import BOX_GAIN, CLASS_GAIN, DFL_GAIN, aligned_class_loss, assign
from minefire.models.network import Targets


def direct_edge_loss(outputs: DirectOutputs, targets: Targets, images: Tensor) -> dict[str, Tensor]:
    positive = assign(outputs, targets)
    total_quality = positive.quality.sum().clamp(min=1)
    boxes = outputs.boxes()[positive.images, positive.cells]
    height, width = images.shape[-2:]
    edge_error = ((boxes - positive.boxes).abs() / boxes.new_tensor([width, height] * 2)).mean(-1)
    return {
        "box": BOX_GAIN * ((1 - ciou(boxes, positive.boxes)) * positive.quality).sum() / total_quality,
        "class": CLASS_GAIN * aligned_class_loss(outputs, targets, positive) / total_quality,
        "edges": DFL_GAIN * (edge_error * positive.quality).sum() / total_quality,
    }
