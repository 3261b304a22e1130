"""Runs an exported model over labelled images and scores it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from minefire.core.detections import Detections
from minefire.core.images import read_image
from minefire.core.parallel import map_ahead
from minefire.core.progress import progress
from minefire.data.dataset import Sample
from minefire.metrics.scoring import MIN_SCORE, Scores, score
from minefire.runtime.detector import Detector


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One model on one set of images."""

    samples: Sequence[Sample]
    detections: Sequence[Detections]
    scores: Scores

    @property
    def classes(self) -> tuple[str, ...]:
        return self.detections[0].classes

    def shown(self, image: int) -> Detections:
        """The detections in one image that reach their threshold."""
        found = self.detections[image]
        thresholds = np.array([self.scores.thresholds[name] for name in found.classes], np.float32)
        return found.where(found.scores >= thresholds[found.class_ids])


def evaluate(detector: Detector, samples: Sequence[Sample]) -> Evaluation:
    """Scores at the shipped thresholds. The samples' class ids must index the detector's classes."""
    detections = detect_all(detector, samples)
    return Evaluation(
        samples, detections, score(samples, detections, detector.classes, detector.manifest.thresholds)
    )


def detect_all(
    detector: Detector, samples: Sequence[Sample], classes: Sequence[str] | None = None
) -> list[Detections]:
    """Every detection down to `MIN_SCORE`. With `classes`, class ids are matched to them by name."""
    found = map_ahead(lambda sample: detector(read_image(sample.path), min_score=MIN_SCORE), samples)
    detections = list(progress(found, "Scoring", total=len(samples), unit="image"))
    return detections if classes is None else [_renumbered(found, tuple(classes)) for found in detections]


def _renumbered(found: Detections, classes: tuple[str, ...]) -> Detections:
    new_ids = np.array([classes.index(name) if name in classes else -1 for name in found.classes])
    renumbered = Detections(found.boxes, found.scores, new_ids[found.class_ids], classes)
    return renumbered.where(renumbered.class_ids >= 0)
