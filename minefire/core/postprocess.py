"""From a network's candidate boxes to detections. Every model and engine goes through this."""

import cv2
import numpy as np
from numpy.typing import NDArray

from minefire.core.boxes import Boxes, box_area, box_iou
from minefire.core.bundle import Postprocessing
from minefire.core.detections import Detections
from minefire.core.letterbox import Letterboxed

MAX_CANDIDATES = 1000
MAX_DETECTIONS = 100
_VOTER_SCORE_SHARE = 0.5


def postprocess(
    boxes: Boxes,
    scores: NDArray[np.float32],
    frame: Letterboxed,
    *,
    classes: tuple[str, ...],
    min_scores: NDArray[np.float32],
    settings: Postprocessing,
) -> Detections:
    """Takes boxes [N, 4] in input pixels, scores [N, classes] and a minimum score for each class.

    Raising a minimum score only removes detections: it never moves the others.
    """
    cells, class_ids = np.nonzero(scores >= min_scores * _VOTER_SCORE_SHARE)
    if len(cells) == 0:
        return Detections(boxes[:0], scores[:0, 0], class_ids, classes)
    best_first = np.argsort(-scores[cells, class_ids], kind="stable")[:MAX_CANDIDATES]
    cells, class_ids = cells[best_first], class_ids[best_first]
    boxes, scores = frame.to_original(boxes[cells]), scores[cells, class_ids]

    strong = np.flatnonzero((scores >= min_scores[class_ids]) & (box_area(boxes) > 0))
    kept = strong[_suppress(boxes[strong], scores[strong], class_ids[strong], settings.nms_iou)]
    found = boxes[kept]
    if settings.box_voting:
        # Flames and smoke have no sharp edges, so the mean of overlapping boxes fits better than the best.
        overlap = box_iou(found, boxes)
        voters = (overlap >= settings.nms_iou) & (class_ids == class_ids[kept, None])
        weights = (voters & (scores >= scores[kept, None] * _VOTER_SCORE_SHARE)) * scores * overlap
        found = weights @ boxes / weights.sum(1, keepdims=True)
    return Detections(found, scores[kept], class_ids[kept], classes)


def _suppress(
    boxes: Boxes, scores: NDArray[np.float32], class_ids: NDArray[np.int64], iou: float
) -> NDArray[np.int64]:
    corner_and_size = np.hstack((boxes[:, :2], boxes[:, 2:] - boxes[:, :2]), dtype=np.float64)
    kept = cv2.dnn.NMSBoxesBatched(corner_and_size, scores, class_ids.astype(np.int32), 0, iou)  # type: ignore[arg-type]
    return np.sort(np.asarray(kept, np.int64))[:MAX_DETECTIONS]
