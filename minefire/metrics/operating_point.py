"""Precision, recall and false alarms at a threshold, and the choice of threshold."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from minefire.metrics.matching import ClassMatches, Matches

CANDIDATE_THRESHOLDS = np.linspace(0.05, 0.95, 181).round(3)
DEFAULT_THRESHOLD = 0.25  # For a class of which the model hit no box, so that nothing can be chosen
RECALL_WEIGHT = 2  # The beta of the F-score

MetricDraws = dict[str, NDArray[np.float64]]  # One value for each row of weights; NaN where undefined


def ratio(part: ArrayLike, whole: ArrayLike) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore"):
        return np.asarray(np.divide(part, whole), np.float64)


def choose_threshold(matched: ClassMatches) -> float:
    """Maximises F2 times the share of empty images with no detection.

    F2 makes a missed box cost four times as much as a wrong one, and the second factor penalises
    detections on empty images.
    """
    candidates = CANDIDATE_THRESHOLDS.astype(np.float32)
    kept = np.searchsorted(-matched.scores, -candidates, side="right")
    hits = np.append(0, matched.hits[:, 0].cumsum())[kept]
    if not hits.any():
        return DEFAULT_THRESHOLD
    f_score = (1 + RECALL_WEIGHT**2) * hits / (RECALL_WEIGHT**2 * matched.truth_counts.sum() + kept)
    alarms = (matched.top_scores()[matched.empty, None] >= candidates).sum(axis=0)
    # Add-one smoothing, so that a handful of empty images cannot decide alone.
    objective = f_score * (1 - alarms / (matched.empty.sum() + 1))
    best = CANDIDATE_THRESHOLDS[objective == objective.max()]
    return float(best[len(best) // 2])  # The middle of a tie leaves a margin on both sides.


def rates(matches: Matches, thresholds: Mapping[str, float], weights: NDArray[np.float64]) -> MetricDraws:
    """Precision, recall and false alarms, with each image counted `weights[row, image]` times."""
    images = weights.shape[1]
    by_class: MetricDraws = {}
    totals = np.zeros((3, len(weights)))
    detected = np.zeros(images, bool)
    for name, matched in matches.items():
        above = matched.scores >= np.float32(thresholds[name])
        kept_in = np.bincount(matched.images[above], minlength=images)
        hits_in = np.bincount(matched.images[above & matched.hits[:, 0]], minlength=images)
        counts = np.stack([hits_in, kept_in, matched.truth_counts]) @ weights.T
        by_class[f"precision_{name}"] = ratio(counts[0], counts[1])
        by_class[f"recall_{name}"] = ratio(counts[0], counts[2])
        by_class[f"false_alarm_rate_{name}"] = _share(kept_in > 0, matched.empty, weights)
        totals += counts
        detected |= kept_in > 0
    return {
        "precision": ratio(totals[0], totals[1]),
        "recall": ratio(totals[0], totals[2]),
        "image_recall": _share(detected, _images_with_boxes(matches), weights),
        "false_alarm_rate": _share(detected, _empty_images(matches), weights),
        **by_class,
    }


def _empty_images(matches: Matches) -> NDArray[np.bool_]:
    """The images known to show none of the classes."""
    return np.asarray(np.all([matched.empty for matched in matches.values()], axis=0))


def _images_with_boxes(matches: Matches) -> NDArray[np.bool_]:
    return np.asarray(np.any([matched.truth_counts for matched in matches.values()], axis=0))


def at_90_recall(matches: Matches) -> dict[str, float | None]:
    """The threshold that finds 90% of the images with boxes, and its false-alarm rate.

    If no threshold does, the rate is 1.
    """
    top = np.max([matched.top_scores() for matched in matches.values()], axis=0)
    positive, negative = np.sort(top[_images_with_boxes(matches)])[::-1], top[_empty_images(matches)]
    if not len(positive):
        return dict.fromkeys(("threshold_at_90_recall", "false_alarms_at_90_recall"))
    threshold = positive[np.argmax(np.arange(1, len(positive) + 1) / len(positive) >= 0.9)]
    return {
        "threshold_at_90_recall": float(threshold) if threshold >= 0 else None,
        "false_alarms_at_90_recall": float((negative >= threshold).mean()) if len(negative) else None,
    }


def _share(
    chosen: NDArray[np.bool_], among: NDArray[np.bool_], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    return ratio(weights @ (chosen & among), weights @ among)
