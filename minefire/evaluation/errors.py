"""Lists a model's misses and false positives, at its thresholds."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from minefire.core.boxes import box_area, box_intersection
from minefire.evaluation.images import Evaluation

# A loose box on a real fire is neither a false alarm nor a missed fire.
MIN_OVERLAP = 0.25  # Of the smaller box

ErrorKind = Literal["miss", "false_positive"]


class DetectionError(NamedTuple):
    """A label that no detection of its class overlaps, or a detection that overlaps no such label."""

    kind: ErrorKind
    whole_image: bool  # A miss in an image with no detection, or a false positive in an empty image
    severity: float  # A miss's fraction of the image, or a false positive's score
    image: int
    label: str
    box: list[float]


def list_errors(evaluation: Evaluation) -> list[DetectionError]:
    """Misses and then false positives, each worst first."""
    errors = (error for image in range(len(evaluation.samples)) for error in _errors_in(evaluation, image))
    return sorted(errors, key=lambda error: (error.kind != "miss", not error.whole_image, -error.severity))


def error_rows(evaluation: Evaluation) -> list[dict[str, object]]:
    return [
        {"error": kind, "whole_image": whole_image, "class": label}
        | {"score": severity if kind == "false_positive" else None}
        | dict(zip(("x1", "y1", "x2", "y2"), box, strict=True))
        | {"scene": evaluation.samples[image].scene, "image": str(evaluation.samples[image].path)}
        for kind, whole_image, severity, image, label, box in list_errors(evaluation)
    ]


def _errors_in(evaluation: Evaluation, image: int) -> Iterator[DetectionError]:
    shown, sample = evaluation.shown(image), evaluation.samples[image]
    areas = box_area(sample.boxes)
    smaller = np.minimum(box_area(shown.boxes)[:, None], areas)
    overlaps = box_intersection(shown.boxes, sample.boxes) >= MIN_OVERLAP * smaller
    overlaps &= shown.class_ids[:, None] == sample.class_ids
    for row in np.flatnonzero(~overlaps.any(axis=0)):
        label, size = evaluation.classes[sample.class_ids[row]], areas[row] / (sample.width * sample.height)
        yield DetectionError("miss", not len(shown), float(size), image, label, sample.boxes[row].tolist())
    wrong = ~overlaps.any(axis=1) & np.array(sample.labelled)[shown.class_ids]
    for label, score, box in shown.where(wrong):
        yield DetectionError("false_positive", sample.is_negative, score, image, label, list(box))
