"""Scores a bundle for the gate: on today's `val` images and clips, and on this machine."""

import logging
from collections.abc import Sequence, Set
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from minefire.core.detections import Detections
from minefire.data.clips import Clip
from minefire.data.dataset import Dataset, Sample
from minefire.evaluation.clips import ClipScores, score_clips
from minefire.evaluation.images import detect_all
from minefire.evaluation.latency import measure_latency
from minefire.metrics.bootstrap import resample
from minefire.metrics.operating_point import MetricDraws
from minefire.metrics.scoring import score
from minefire.runtime.detector import Detector

log = logging.getLogger(__name__)


class Assessment:
    """One bundle's scores. The costly ones are computed only when they are asked for."""

    def __init__(self, bundle: Path, dataset: Dataset, clips: Sequence[Clip]) -> None:
        self.detector = Detector.load(bundle, bulk=True)
        self.detector.check_probes()
        self.val, self._dataset, self._clips = dataset.split("val"), dataset, clips
        self.classes = [name for name in dataset.classes if name in self.detector.classes]
        self._found = detect_all(self.detector, self.val, dataset.classes)
        self.latency_ms = measure_latency(self.detector)
        self.metrics = self.metrics_on(self.classes)

    @property
    def alarm_classes(self) -> list[str]:
        return list(self.detector.manifest.alarm_thresholds)

    def metrics_on(self, classes: Sequence[str]) -> dict[str, float]:
        metrics = (
            score(*self._select(classes), classes, self.detector.manifest.thresholds).as_dict()
            if classes
            else {}
        )
        return metrics | {"latency_ms": self.latency_ms}

    def bootstrap(self, classes: Sequence[str], images: Set[str] | None = None) -> MetricDraws:
        """On these classes alone, and on the `val` images with these hashes."""
        return resample(*self._select(classes, images), classes, self.detector.manifest.thresholds)

    @cached_property
    def clips(self) -> ClipScores:
        if self._clips:
            log.info("Replaying %d clips with %s.", len(self._clips), self.detector.manifest.model)
        return score_clips(self.detector, self._clips)

    def _select(
        self, classes: Sequence[str], images: Set[str] | None = None
    ) -> tuple[list[Sample], list[Detections]]:
        """Labels and detections as if there were no other classes."""
        everything = self._dataset.classes
        new_ids = np.array([classes.index(name) if name in classes else -1 for name in everything])
        samples, detections = [], []
        for sample, found in zip(self.val, self._found, strict=True):
            if images is None or sample.sha256 in images:
                ids = new_ids[sample.class_ids]
                labelled = tuple(sample.labelled[everything.index(name)] for name in classes)
                samples.append(
                    replace(sample, boxes=sample.boxes[ids >= 0], class_ids=ids[ids >= 0], labelled=labelled)
                )
                ids = new_ids[found.class_ids]
                detections.append(replace(found, class_ids=ids, classes=tuple(classes)).where(ids >= 0))
        return samples, detections
