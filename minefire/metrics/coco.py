"""Precision against recall by the COCO protocol, from faster-coco-eval."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from numpy.typing import NDArray

from minefire.core.boxes import Boxes
from minefire.metrics.matching import MAX_DETECTIONS, Matches, Truth, labelled_boxes

RECALL_STEPS = np.linspace(0, 1, 101)

log = logging.getLogger(__name__)


def precision_curves(truths: Sequence[Truth], matches: Matches) -> dict[str, NDArray[np.float64]]:
    """Precision as [IoU steps, recall steps], for each class that has a labelled box."""
    wanted: list[dict[str, Any]] = []
    found: list[dict[str, Any]] = []
    for class_id, matched in enumerate(matches.values()):
        for image, truth in enumerate(truths):
            boxes = labelled_boxes(truth, class_id)
            _annotate(wanted, class_id, [image] * len(boxes), boxes, [1.0] * len(boxes))
        _annotate(found, class_id, matched.images.tolist(), matched.boxes, matched.scores.tolist())
    index = {
        "images": [{"id": image} for image in range(len(truths))],
        "categories": [{"id": class_id} for class_id in range(len(matches))],
    }
    evaluator = COCOeval_faster(
        COCO(index | {"annotations": wanted}),
        COCO(index | {"annotations": found}),
        "bbox",
        ranges={"any": [0, 1e10]},
        print_function=log.debug,
    )
    evaluator.params.maxDets = [MAX_DETECTIONS]
    evaluator.evaluate()
    evaluator.accumulate()
    precision = evaluator.eval["precision"]  # [IoU steps, recall steps, classes, box sizes, caps]
    return {
        name: precision[:, :, class_id, 0, 0]
        for class_id, (name, matched) in enumerate(matches.items())
        if matched.truth_counts.any()
    }


def _annotate(
    annotations: list[dict[str, Any]], class_id: int, images: list[int], boxes: Boxes, scores: list[float]
) -> None:
    for image, (x1, y1, x2, y2), score in zip(images, boxes.tolist(), scores, strict=True):
        width, height = max(x2 - x1, 0), max(y2 - y1, 0)
        annotations.append(
            {
                "id": len(annotations) + 1,  # COCO reads an id of 0 as "unmatched".
                "image_id": image,
                "category_id": class_id,
                "bbox": [x1, y1, width, height],
                "area": width * height,
                "iscrowd": 0,
                "score": score,
            }
        )
