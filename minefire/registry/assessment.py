"""Scores a bundle for the gate: on today's `val`, on the site's clips and on this machine."""

import logging
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from minefire.data.dataset import Dataset
from minefire.evaluation.clips import ClipScores, score_clips
from minefire.evaluation.images import detect_all
from minefire.evaluation.latency import measure_latency
from minefire.metrics.bootstrap import resample
from minefire.metrics.operating_point import Figures
from minefire.metrics.scoring import score
from minefire.runtime.detector import Detector
from minefire.video.reader import VIDEO_SUFFIXES

log = logging.getLogger(__name__)


class Assessment:
    """The costly parts are worked out only for a model that gets far enough to need them."""

    def __init__(self, bundle: Path, dataset: Dataset, clips: Path) -> None:
        self.detector = Detector.load(bundle, bulk=True)
        self.detector.check_probes()
        self.classes, self.val, self._clip_folder = dataset.classes, dataset.split("val"), clips
        # An older champion may lack one of today's classes. It then finds none, at any threshold.
        self._thresholds = dict.fromkeys(self.classes, 1.0) | self.detector.manifest.thresholds
        self._found = detect_all(self.detector, self.val, self.classes)
        self.figures = score(self.val, self._found, self.classes, self._thresholds).as_dict()
        self.figures["latency_ms"] = measure_latency(self.detector)

    @cached_property
    def draws(self) -> Figures:
        return resample(self.val, self._found, self.classes, self._thresholds)

    @cached_property
    def clips(self) -> ClipScores:
        fire, calm = (_videos(self._clip_folder / kind) for kind in ("fire", "calm"))
        if fire or calm:
            log.info("Replaying %d clips with %s.", len(fire) + len(calm), self.detector.manifest.model)
        return score_clips(self.detector, fire, calm)


def _videos(folder: Path) -> Sequence[Path]:
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    for path in files:
        if path.suffix.lower() not in VIDEO_SUFFIXES:
            log.warning("%s is not a video, so the gate does not use it.", path)
    return [path for path in files if path.suffix.lower() in VIDEO_SUFFIXES]
