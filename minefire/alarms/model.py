"""A bundle's parts, as one camera uses them."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass

from minefire.alarms.history import Box
from minefire.alarms.masks import Masks
from minefire.core.confirmation import Confirmation
from minefire.core.detections import Detection
from minefire.core.images import Pixels

FAINTEST = 0.5  # Of the threshold. Other signs can confirm a box that is too faint by itself.

# Both take an image, and last the input's long side, or None for the network's own.
Detect = Callable[[Pixels, float, int | None], Iterable[Detection]]  # The float is the least score.
Verify = Callable[[Pixels, int | None], Future[list[Detection]]]


@dataclass(frozen=True)
class AlarmModel:
    """`thresholds` are those of the classes that alarm, at the camera's sensitivity."""

    thresholds: Mapping[str, float]
    confirmation: Confirmation
    masks: Masks
    detector: Detect | None
    verifier: Verify | None

    @property
    def min_score(self) -> float:
        return FAINTEST * min(self.thresholds.values())

    def detect(self, image: Pixels, size: int | None) -> list[Detection]:
        found = self.detector(image, self.min_score, size) if self.detector else ()
        return [each for each in found if self._is_strong_enough(each)]

    def is_candidate(self, detection: Detection, frame: Pixels) -> bool:
        return self._is_strong_enough(detection) and not self.is_masked(detection.box, frame)

    def is_masked(self, box: Box, frame: Pixels) -> bool:
        return self.masks.hide(box, frame.shape[1], frame.shape[0])

    def _is_strong_enough(self, detection: Detection) -> bool:
        return detection.score >= FAINTEST * self.thresholds.get(detection.label, float("inf"))
