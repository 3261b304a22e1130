"""Chooses sample images and the worst errors, and draws labels and detections on them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from minefire.core.boxes import box_area, box_intersection
from minefire.core.drawing import draw_detections
from minefire.core.images import Pixels, read_image
from minefire.core.letterbox import letterbox
from minefire.data.dataset import Sample
from minefire.evaluation.images import Evaluation

TILE_SIZE = 320
# A loose box on a real fire is neither a false alarm nor a missed fire.
MIN_OVERLAP = 0.25  # Of the smaller box
_LABEL_COLOUR = (120, 255, 120)


class Picture(NamedTuple):
    """A thumbnail with its boxes drawn, and a caption."""

    pixels: Pixels
    caption: str


def picture(evaluation: Evaluation, image: int) -> Picture:
    """Labels are thin green boxes, and detections are captioned."""
    sample = evaluation.samples[image]
    original = read_image(sample.path, at_least=TILE_SIZE)
    scale = TILE_SIZE / max(sample.width, sample.height)
    size = (round(sample.width * scale) or 1, round(sample.height * scale) or 1)
    tile = np.asarray(cv2.resize(original, size, interpolation=cv2.INTER_AREA), np.uint8)
    for x1, y1, x2, y2 in (sample.boxes * scale).round().astype(int).tolist():
        cv2.rectangle(tile, (x1, y1), (x2, y2), _LABEL_COLOUR, 1)
    shown = evaluation.shown(image)
    scaled = [found._replace(box=tuple(box)) for found, box in zip(shown, shown.boxes * scale, strict=True)]
    return Picture(draw_detections(tile, scaled), sample.path.name)


def contact_sheet(pictures: Sequence[Picture], columns: int = 4) -> Pixels:
    tiles = [letterbox(shown.pixels, TILE_SIZE, TILE_SIZE).pixels for shown in pictures]
    tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % columns)
    return np.vstack([np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)])


def one_for_each_scene(samples: Sequence[Sample], ranked: Iterable[int], count: int) -> list[int]:
    first: dict[str, int] = {}
    for image in ranked:
        first.setdefault(samples[image].scene, image)
    return list(first.values())[:count]


def random_images(samples: Sequence[Sample], count: int) -> list[int]:
    return one_for_each_scene(samples, np.random.default_rng(0).permutation(len(samples)).tolist(), count)


def worst_false_positives(evaluation: Evaluation, count: int) -> list[int]:
    """The images with the most confident detections that touch no label of their class, empty ones first."""
    confidence = {}
    for image, sample in enumerate(evaluation.samples):
        shown = evaluation.shown(image)
        wrong = ~_overlapping(evaluation, image).any(axis=1) & np.array(sample.labelled)[shown.class_ids]
        if wrong.any():
            confidence[image] = sample.is_negative + shown.scores[wrong].max()
    return one_for_each_scene(
        evaluation.samples, sorted(confidence, key=lambda image: -confidence[image]), count
    )


def worst_misses(evaluation: Evaluation, count: int) -> list[int]:
    """The images with the largest labels that no detection of their class touches."""
    share = {}
    for image, sample in enumerate(evaluation.samples):
        missed = ~_overlapping(evaluation, image).any(axis=0)
        if missed.any():
            share[image] = box_area(sample.boxes[missed]).max() / (sample.width * sample.height)
    return one_for_each_scene(evaluation.samples, sorted(share, key=lambda image: -share[image]), count)


def _overlapping(evaluation: Evaluation, image: int) -> np.ndarray:
    """[detections, labels]"""
    shown, sample = evaluation.shown(image), evaluation.samples[image]
    same_class = shown.class_ids[:, None] == sample.class_ids
    smaller = np.minimum(box_area(shown.boxes)[:, None], box_area(sample.boxes))
    return np.asarray(same_class & (box_intersection(shown.boxes, sample.boxes) >= MIN_OVERLAP * smaller))
