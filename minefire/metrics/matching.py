"""Matches detections to ground truth once, so that metrics can be recomputed cheaply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from minefire.core.boxes import Boxes, box_iou
from minefire.core.detections import Detections

IOU_STEPS = np.linspace(0.5, 0.95, 10)
MAX_DETECTIONS = 100  # For each image and class, as in COCO


class Truth(Protocol):
    """One image's ground truth."""

    @property
    def boxes(self) -> Boxes: ...
    @property
    def class_ids(self) -> NDArray[np.int64]: ...
    @property
    def labelled(self) -> tuple[bool, ...]: ...
    @property
    def scene(self) -> str: ...


@dataclass(frozen=True, eq=False)
class ClassMatches:
    """One class over a set of images. Detections are ordered best score first."""

    images: NDArray[np.int64]  # [detections], the image that each is in
    scores: NDArray[np.float32]  # [detections]
    hits: NDArray[np.bool_]  # [detections, IoU steps]
    truth_counts: NDArray[np.int64]  # [images]
    empty: NDArray[np.bool_]  # [images], labelled for this class and without a box of any class

    def top_scores(self) -> NDArray[np.float32]:
        """The best score in each image, or -1 where it has no detection."""
        top = np.full(len(self.truth_counts), -1, np.float32)
        np.maximum.at(top, self.images, self.scores)
        return top


Matches = dict[str, ClassMatches]


def match(truths: Sequence[Truth], detections: Sequence[Detections], classes: Sequence[str]) -> Matches:
    return {name: _match_class(truths, detections, class_id) for class_id, name in enumerate(classes)}


def _match_class(truths: Sequence[Truth], detections: Sequence[Detections], class_id: int) -> ClassMatches:
    images, scores, hits, truth_counts = [], [], [], []
    for index, (truth, found) in enumerate(zip(truths, detections, strict=True)):
        # Where this class is not labelled, a detection of it is neither right nor wrong.
        rows = np.flatnonzero((found.class_ids == class_id) & truth.labelled[class_id])
        rows = rows[np.argsort(-found.scores[rows], kind="stable")[:MAX_DETECTIONS]]
        labels = truth.boxes[(truth.class_ids == class_id) & truth.labelled[class_id]]
        images.append(np.full(len(rows), index))
        scores.append(found.scores[rows])
        hits.append(_greedy_hits(box_iou(found.boxes[rows], labels)))
        truth_counts.append(len(labels))
    order = np.argsort(-np.concatenate(scores), kind="stable")
    return ClassMatches(
        images=np.concatenate(images)[order],
        scores=np.concatenate(scores)[order],
        hits=np.concatenate(hits)[order],
        truth_counts=np.array(truth_counts),
        empty=np.array([truth.labelled[class_id] and not len(truth.boxes) for truth in truths]),
    )


def _greedy_hits(ious: NDArray[np.float32]) -> NDArray[np.bool_]:
    """COCO's rule: in order of score, each detection takes the free box that it overlaps most."""
    hits = np.zeros((len(ious), len(IOU_STEPS)), bool)
    free = np.ones((len(IOU_STEPS), ious.shape[1]), bool)
    for row in np.flatnonzero((ious >= IOU_STEPS[0]).any(axis=1)):
        overlaps = ious[row] * free
        hits[row] = overlaps.max(axis=1) >= IOU_STEPS
        free[hits[row], overlaps.argmax(axis=1)[hits[row]]] = False
    return hits
