"""A paired bootstrap over scenes, for confidence intervals on the difference between two models.

Frames of one scene fail together, so whole scenes are drawn. Detections are matched once, and a
draw only changes how often each image counts.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from minefire.core.detections import Detections
from minefire.metrics.average_precision import average_precisions
from minefire.metrics.matching import Truth, match
from minefire.metrics.operating_point import MetricDraws, rates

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
) -> MetricDraws:
    """Each metric on the images as they are, and then on `DRAWS` draws of their scenes.

    The same `truths` always give the same draws, which is what pairs two models.
    """
    matches = match(truths, detections, classes)
    names, scene_of = np.unique([truth.scene for truth in truths], return_inverse=True)
    drawn = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), DRAWS)
    scene_weights = np.vstack([np.ones(len(names)), drawn])
    parts = []
    for start in range(0, len(scene_weights), _DRAWS_AT_ONCE):
        weights = scene_weights[start : start + _DRAWS_AT_ONCE, scene_of]
        parts.append(average_precisions(matches, weights) | rates(matches, thresholds, weights))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def differences(new: MetricDraws, old: MetricDraws) -> dict[str, Interval]:
    """`new` minus `old`, for each metric that the images define for both."""
    intervals = {}
    for name in filter(old.__contains__, new):
        measured, *_ = gaps = new[name] - old[name]
        if not np.isnan(measured):
            low, high = np.nanpercentile(gaps[1:], [2.5, 97.5])
            intervals[name] = Interval(float(measured), float(low), float(high))
    return intervals


def pool_seeds(runs: Sequence[MetricDraws], seed: int) -> MetricDraws:
    """The mean over training seeds. Each draw also draws the seeds, so their variance widens the interval.

    Give the two sides of a difference different values of `seed`: their runs are not paired.
    """
    picks = np.random.default_rng(seed).integers(len(runs), size=(len(runs), DRAWS + 1))
    picks[:, 0] = range(len(runs))
    return {
        name: np.take_along_axis(np.stack([run[name] for run in runs]), picks, axis=0).mean(axis=0)
        for name in runs[0]
    }
