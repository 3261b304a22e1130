"""The one evaluator: labelled boxes and detections in, metrics out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from minefire.core.detections import Detections
from minefire.core.errors import MinefireError
from minefire.metrics.average_precision import average_precisions, precision_curve
from minefire.metrics.matching import Truth, match
from minefire.metrics.operating_point import at_90_recall, choose_threshold, rates

MIN_SCORE = 0.001  # Collect detections down to this score, or the curves stop short.


@dataclass(frozen=True, eq=False)
class Scores:
    """A model's metrics on a set of images.

    A metric is None when the images cannot give it, such as a false-alarm rate without empty images.

    Precision and recall count boxes at IoU 0.5 and at the thresholds, pooled over the classes.
    `image_recall` is the share of images with a box that have any detection.
    mAP is the mean over the classes that have a labelled box.
    """

    metrics: dict[str, float | None]  # Per class too: `ap50_fire`, `recall_smoke`, ...
    thresholds: dict[str, float]
    curves: dict[str, NDArray[np.float64]]  # Precision at IoU 0.5 for each of `RECALL_STEPS`

    @property
    def map50(self) -> float | None:
        return self.metrics["map50"]

    @property
    def map50_95(self) -> float | None:
        return self.metrics["map50_95"]

    @property
    def precision(self) -> float | None:
        return self.metrics["precision"]

    @property
    def recall(self) -> float | None:
        return self.metrics["recall"]

    @property
    def false_alarm_rate(self) -> float | None:
        return self.metrics["false_alarm_rate"]

    def as_dict(self) -> dict[str, float]:
        """The metrics that are defined."""
        return {name: value for name, value in self.metrics.items() if value is not None}


def score(
    truths: Sequence[Truth],
    detections: Sequence[Detections],
    classes: Sequence[str],
    thresholds: Mapping[str, float] | None = None,
) -> Scores:
    """Class ids on both sides index `classes`. Without `thresholds`, chooses them on these images."""
    if not truths:
        raise MinefireError("There are no images to score.")
    matches = match(truths, detections, classes)
    if thresholds is None:
        thresholds = {name: choose_threshold(matched) for name, matched in matches.items()}

    once = np.ones((1, len(truths)))
    measured = average_precisions(matches, once) | rates(matches, thresholds, once)
    metrics = {name: None if np.isnan(value) else float(value) for name, (value,) in measured.items()}
    metrics |= at_90_recall(matches)
    metrics |= {f"threshold_{name}": thresholds[name] for name in classes}
    curves = {name: precision_curve(each) for name, each in matches.items() if each.truth_counts.any()}
    return Scores(metrics, dict(thresholds), curves)
