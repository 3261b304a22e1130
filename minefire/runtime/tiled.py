"""Looks at a large photograph in tiles as well as whole, to find what is small in it."""

import math
from collections.abc import Iterator

import numpy as np

from minefire.core.boxes import box_area, box_intersection
from minefire.core.detections import Detections
from minefire.core.images import Pixels
from minefire.runtime.detector import Detector

_OVERLAP = 0.25
_ZOOM = 2.5  # From one level of tiles to the next
_LEVELS = 2
_EDGE = 0.02  # Of a tile. A box this near a cut is part of something that another tile shows whole.
_COVERED = 0.6


class TiledDetector(Detector):
    """Adds the boxes of overlapping tiles to those of the whole image."""

    def __init__(self, detector: Detector) -> None:
        super().__init__(detector.folder, detector.manifest, detector.precision, detector._engine)
        self._detector, self.engine = detector, f"{detector.engine}, in tiles"

    def __call__(
        self, image: Pixels, min_score: float | np.ndarray | None = None, size: int | None = None
    ) -> Detections:
        found = self._detector(image, min_score, size)
        limits = np.array(image.shape[1::-1])
        for start, end in _tiles(limits, self.manifest.preprocessing.size):
            part = self._detector(image[start[1] : end[1], start[0] : end[0]], min_score, size)
            boxes, margin = part.boxes + np.tile(start, 2).astype(np.float32), _EDGE * (end - start)
            is_cut = (boxes[:, :2] < start + margin) & (start > 0) | (boxes[:, 2:] > end - margin) & (
                end < limits
            )
            covered = box_intersection(boxes, found.boxes) > _COVERED * box_area(boxes)[:, None]
            is_known = (covered & (part.class_ids[:, None] == found.class_ids)).any(1)
            found = _joined(
                found,
                Detections(boxes, part.scores, part.class_ids, self.classes).where(
                    ~(is_cut.any(1) | is_known)
                ),
            )
        return found


def _tiles(limits: np.ndarray, input_size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Corners of tiles, the larger first. None has much fewer pixels than the network takes."""
    for level in range(1, _LEVELS + 1):
        if (side := round(limits.max() / _ZOOM**level)) < 0.75 * input_size:
            return
        sides = np.minimum(side, limits)
        lefts, tops = (
            np.linspace(0, room, math.ceil(room / (side * (1 - _OVERLAP))) + 1).astype(int)
            for room in limits - sides
        )
        yield from ((np.array([left, top]), sides + np.array([left, top])) for top in tops for left in lefts)


def _joined(first: Detections, second: Detections) -> Detections:
    scores = np.concatenate((first.scores, second.scores))
    order = np.argsort(-scores, kind="stable")
    class_ids = np.concatenate((first.class_ids, second.class_ids))
    return Detections(
        np.vstack((first.boxes, second.boxes))[order], scores[order], class_ids[order], first.classes
    )
