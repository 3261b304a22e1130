"""Puts a bundle's verifier to work: beside a camera's monitor, or together with the detector on one image."""

from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from minefire.alarms.model import Verify
from minefire.alarms.tracks import VERIFIER_FAINTEST
from minefire.core.boxes import box_iou
from minefire.core.detections import Detections
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels
from minefire.core.letterbox import Letterboxed
from minefire.core.postprocess import postprocess
from minefire.runtime.detector import Detector

_FAINTEST = 0.001  # Also the support for a box that the other model does not see at all
_SAME_OBJECT_IOU = 0.5


def verify_in(worker: Executor, verifier: Detector) -> Verify:
    return lambda image, size: worker.submit(lambda: list(verifier(image, VERIFIER_FAINTEST, size)))


class VerifiedDetector(Detector):
    """Gives the boxes of both models, each scored by the geometric mean of the two opinions."""

    def __init__(self, detector: Detector) -> None:
        if detector.verifier is None or (shipped := detector.manifest.verifier) is None:
            raise MinefireError(f"{detector.folder}: has no verifier. Train one, or leave out --verify.")
        self._models = (detector, detector.verifier)
        manifest = detector.manifest.model_copy(
            update={"thresholds": shipped.verified_thresholds or shipped.thresholds}
        )
        super().__init__(detector.folder, manifest, detector.precision, detector._engine)
        self.engine += ", verified"

    def __call__(
        self, image: Pixels, min_score: float | np.ndarray | None = None, size: int | None = None
    ) -> Detections:
        first, second = (model(image, _FAINTEST, size) for model in self._models)
        least = self._thresholds if min_score is None else np.broadcast_to(min_score, len(self.classes))
        return postprocess(
            np.vstack((first.boxes, second.boxes)),
            np.vstack((_rescored(first, second), _rescored(second, first))),
            Letterboxed(image, (1, 1), (image.shape[1], image.shape[0])),
            classes=self.classes,
            min_scores=least.astype(np.float32),
            settings=self.manifest.postprocessing,
        )


def _rescored(own: Detections, other: Detections) -> NDArray[np.float32]:
    """Scores [boxes, classes]. The other model's box supports one by its score times their overlap."""
    overlap = box_iou(own.boxes, other.boxes)
    same = (overlap >= _SAME_OBJECT_IOU) & (own.class_ids[:, None] == other.class_ids)
    support = (same * overlap * other.scores).max(axis=1, initial=_FAINTEST)
    scores = np.zeros((len(own), len(own.classes)), np.float32)
    scores[np.arange(len(own)), own.class_ids] = np.sqrt(own.scores * support)
    return scores
