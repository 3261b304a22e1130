"""What a detector found in one image."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from minefire.core.boxes import Boxes


class Detection(NamedTuple):
    """One box, as x1, y1, x2, y2 in pixels, with its class name and score."""

    label: str
    score: float
    box: tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Detections:
    """One image's detections as arrays, best score first. Iterating gives each `Detection`."""

    boxes: Boxes
    scores: NDArray[np.float32]
    class_ids: NDArray[np.int64]
    classes: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        rows = zip(self.class_ids.tolist(), self.scores.tolist(), self.boxes.tolist(), strict=True)
        for class_id, score, box in rows:
            yield Detection(self.classes[class_id], score, tuple(box))

    def where(self, keep: NDArray[np.bool_]) -> "Detections":
        return Detections(self.boxes[keep], self.scores[keep], self.class_ids[keep], self.classes)

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {"label": label, "score": round(score, 5), "box": [round(edge, 2) for edge in box]}
            for label, score, box in self
        ]
