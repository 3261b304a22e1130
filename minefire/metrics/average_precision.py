"""Average precision by the COCO protocol, with a weight for each image so that the bootstrap shares it."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from minefire.metrics.matching import IOU_STEPS, ClassMatches, Matches
from minefire.metrics.operating_point import MetricDraws, ratio

RECALL_STEPS = np.linspace(0, 1, 101)


def average_precisions(matches: Matches, weights: NDArray[np.float64]) -> MetricDraws:
    """mAP and each class's AP50, with each image counted `weights[row, image]` times."""
    by_class = np.full((len(matches), len(IOU_STEPS), len(weights)), np.nan)
    for class_ap, matched in zip(by_class, matches.values(), strict=True):
        has_boxes = weights @ matched.truth_counts > 0
        for step in range(len(IOU_STEPS)):
            precision, widths = _envelope(matched, step, weights)
            class_ap[step, has_boxes] = (precision * widths).sum(axis=0)[has_boxes] / len(RECALL_STEPS)
    means = ratio(np.nansum(by_class, axis=0), np.isfinite(by_class).sum(axis=0))
    return {"map50": means[0], "map50_95": means.mean(axis=0)} | {
        f"ap50_{name}": steps[0] for name, steps in zip(matches, by_class, strict=True)
    }


def precision_curve(matched: ClassMatches) -> NDArray[np.float64]:
    """Interpolated precision at IoU 0.5, for each of `RECALL_STEPS`."""
    precision, widths = _envelope(matched, 0, np.ones((1, len(matched.truth_counts))))
    reached = np.repeat(precision[:, 0], widths[:, 0])
    return np.pad(reached, (0, len(RECALL_STEPS) - len(reached)))


def _envelope(
    matched: ClassMatches, step: int, weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Interpolated precision at each true positive, and the recall steps that it adds: [hits, rows]."""
    hit_ranks = np.flatnonzero(matched.hits[:, step])
    ranks = np.arange(hit_ranks.max(initial=-1) + 1)
    since_last_hit = csr_array(
        (np.ones(len(ranks)), (np.searchsorted(hit_ranks, ranks), matched.images[ranks])),
        shape=(len(hit_ranks), weights.shape[1]),
    )
    detections = (since_last_hit @ weights.T).cumsum(axis=0)
    hits = weights.T[matched.images[hit_ranks]].cumsum(axis=0)
    recall = hits / np.maximum(weights @ matched.truth_counts, 1)
    precision = np.maximum.accumulate((hits / np.maximum(detections, 1))[::-1], axis=0)[::-1]
    return precision, np.diff(np.searchsorted(RECALL_STEPS, recall, side="right"), axis=0, prepend=0)
