"""Is a difference between two models more than the luck of which scenes were filmed?

Frames of one scene fail together, so whole scenes are drawn. Detections are matched once, and a
draw only changes how often each image counts.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from minefire.core.detections import Detections
from minefire.metrics.coco import RECALL_STEPS
from minefire.metrics.matching import IOU_STEPS, ClassMatches, Matches, Truth, match
from minefire.metrics.operating_point import Figures, rates, ratio

DRAWS = 1000
_DRAWS_AT_ONCE = 128  # Bounds the memory that a large set takes.


class Interval(NamedTuple):
    """A difference as measured, and its 95% interval."""

    difference: float
    low: float
    high: float

    @property
    def is_noise(self) -> bool:
        return self.low <= 0 <= self.high


def resample(
    truths: Sequence[Truth],
    detections: Sequence[Detections],
    classes: Sequence[str],
    thresholds: Mapping[str, float],
) -> Figures:
    """Each figure on the images as they are, and then on `DRAWS` draws of their scenes.

    The same `truths` always give the same draws, which is what pairs two models.
    """
    matches = match(truths, detections, classes)
    names, scene_of = np.unique([truth.scene for truth in truths], return_inverse=True)
    drawn = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), DRAWS)
    scene_weights = np.vstack([np.ones(len(names)), drawn])
    parts = []
    for start in range(0, len(scene_weights), _DRAWS_AT_ONCE):
        weights = scene_weights[start : start + _DRAWS_AT_ONCE, scene_of]
        parts.append(_average_precisions(matches, weights) | rates(matches, thresholds, weights))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def differences(new: Figures, old: Figures) -> dict[str, Interval]:
    """`new` minus `old`, for each figure that the images define for both."""
    intervals = {}
    for name in filter(old.__contains__, new):
        measured, *_ = gaps = new[name] - old[name]
        if not np.isnan(measured):
            low, high = np.nanpercentile(gaps[1:], [2.5, 97.5])
            intervals[name] = Interval(float(measured), float(low), float(high))
    return intervals


def pool_seeds(runs: Sequence[Figures], seed: int) -> Figures:
    """The mean over training seeds. Each draw also draws the seeds, so their scatter widens the interval.

    Give the two sides of a difference different values of `seed`: their runs are not paired.
    """
    picks = np.random.default_rng(seed).integers(len(runs), size=(len(runs), DRAWS + 1))
    picks[:, 0] = range(len(runs))
    return {
        name: np.take_along_axis(np.stack([run[name] for run in runs]), picks, axis=0).mean(axis=0)
        for name in runs[0]
    }


def _average_precisions(matches: Matches, weights: NDArray[np.float64]) -> Figures:
    by_class = np.array(  # [classes, IoU steps, draws]
        [
            [_weighted_ap(matched, step, weights) for step in range(len(IOU_STEPS))]
            for matched in matches.values()
        ]
    )
    means = ratio(np.nansum(by_class, axis=0), np.isfinite(by_class).sum(axis=0))
    return {"map50": means[0], "map50_95": means.mean(axis=0)} | {
        f"ap50_{name}": steps[0] for name, steps in zip(matches, by_class, strict=True)
    }


def _weighted_ap(matched: ClassMatches, step: int, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """COCO's average precision for each row of weights. The curve only has corners at hits."""
    hit_ranks = np.flatnonzero(matched.hits[:, step])
    ranks = np.arange(hit_ranks.max(initial=-1) + 1)
    since_last_hit = csr_array(
        (np.ones(len(ranks)), (np.searchsorted(hit_ranks, ranks), matched.images[ranks])),
        shape=(len(hit_ranks), weights.shape[1]),
    )
    kept = (since_last_hit @ weights.T).cumsum(axis=0)  # [hits, draws]
    hits = weights.T[matched.images[hit_ranks]].cumsum(axis=0)
    wanted = weights @ matched.truth_counts
    best_from_here = np.maximum.accumulate((hits / np.maximum(kept, 1))[::-1], axis=0)[::-1]
    steps_reached = np.searchsorted(RECALL_STEPS, hits / np.maximum(wanted, 1), side="right")
    area = (best_from_here * np.diff(steps_reached, axis=0, prepend=0)).sum(axis=0) / len(RECALL_STEPS)
    return np.where(wanted > 0, area, np.nan)
