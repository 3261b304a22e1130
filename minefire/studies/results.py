"""All that was measured about one row of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from zlib import crc32

import numpy as np

from minefire.data.dataset import Dataset, Sample, Split
from minefire.evaluation.images import Evaluation
from minefire.evaluation.latency import measure_latency
from minefire.metrics.bootstrap import Interval, differences, pool_seeds, resample
from minefire.metrics.operating_point import MetricDraws
from minefire.runtime.detector import Detector
from minefire.studies.slices import SLICES

MIN_SCENES = 10  # With fewer, a bootstrap has too little to draw from and its intervals come out too narrow.


def reported_split(dataset: Dataset) -> Split:
    return "test" if dataset.split("test") else "val"


@dataclass(frozen=True)
class InferenceCost:
    """One graph's latency, and in a study its parameters and FLOPs."""

    image_size: int
    engine: str
    runs: int
    metrics: dict[str, float]  # latency_ms and fps; in a study also the fields of `models.cost.Cost`


def measure_inference(detector: Detector, runs: int, cost: dict[str, float]) -> InferenceCost:
    latency = measure_latency(detector, runs)
    metrics = cost | {"latency_ms": latency, "fps": 1000 / latency}
    return InferenceCost(detector.manifest.preprocessing.size, detector.engine, runs, metrics)


@dataclass(frozen=True, eq=False)
class RowResult:
    """A row's evaluations and inference costs."""

    name: str
    evaluations: Sequence[Evaluation]  # One for each seed; none if the row was not trained
    as_scored: InferenceCost | None
    full_size: InferenceCost | None = None
    recipe: dict[str, object] = field(default_factory=dict)
    note: str = ""

    @cached_property
    def scores(self) -> dict[str, float]:
        """The mean over the seeds of each metric that all of them define, the slices' included."""
        if not self.evaluations:
            return {}
        runs = [evaluation.scores.as_dict() for evaluation in self.evaluations]
        shared = [name for name in runs[0] if all(name in run for run in runs)]
        scores = {name: float(np.mean([run[name] for run in runs])) for name in shared}
        if len(runs) > 1 and "map50" in scores:
            scores["map50_seed_deviation"] = float(np.std([run["map50"] for run in runs], ddof=1))
        return scores | {
            name: float(draws[0]) for name, draws in self._sliced.items() if np.isfinite(draws[0])
        }

    def against(self, other: "RowResult") -> dict[str, Interval]:
        """This row minus `other`, for each metric that rests on enough scenes."""
        if not (self.evaluations and other.evaluations) or _too_few_scenes(self._samples):
            return {}
        return differences(self._overall | self._sliced, other._overall | other._sliced)

    @property
    def _samples(self) -> Sequence[Sample]:
        return self.evaluations[0].samples

    @cached_property
    def _overall(self) -> MetricDraws:
        return self._resample(range(len(self._samples)))

    @cached_property
    def _sliced(self) -> MetricDraws:
        """A slice of a few scenes gets no score."""
        chosen = {part: part.images(self._samples, self.evaluations[0].classes) for part in SLICES}
        return {
            part.key: self._resample(images)[part.metric]
            for part, images in chosen.items()
            if not _too_few_scenes([self._samples[image] for image in images])
        }

    def _resample(self, images: Sequence[int]) -> MetricDraws:
        samples = [self._samples[image] for image in images]
        runs = [
            resample(samples, [run.detections[image] for image in images], run.classes, run.scores.thresholds)
            for run in self.evaluations
        ]
        return pool_seeds(runs, crc32(self.name.encode()))


def _too_few_scenes(samples: Sequence[Sample]) -> bool:
    return len({sample.scene for sample in samples}) < MIN_SCENES
