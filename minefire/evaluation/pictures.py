"""Chooses sample images and the worst errors, and draws labels and detections on them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from minefire.core.drawing import draw_detections
from minefire.core.images import Pixels, read_image
from minefire.core.letterbox import letterbox
from minefire.data.dataset import Sample
from minefire.evaluation.errors import ErrorKind, list_errors
from minefire.evaluation.images import Evaluation

TILE_SIZE = 320
_LABEL_COLOUR = (120, 255, 120)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


class Picture(NamedTuple):
    """A thumbnail with its boxes drawn, and a caption."""

    pixels: Pixels
    caption: str


def picture(evaluation: Evaluation, image: int) -> Picture:
    """Labels are thin green boxes, and detections are thick."""
    sample = evaluation.samples[image]
    original = read_image(sample.path, at_least=TILE_SIZE)
    scale = TILE_SIZE / max(sample.width, sample.height)
    size = (round(sample.width * scale) or 1, round(sample.height * scale) or 1)
    tile = np.asarray(cv2.resize(original, size, interpolation=cv2.INTER_AREA), np.uint8)
    labels = (sample.boxes * scale).round().astype(int).tolist()
    for class_id, (x1, y1, x2, y2) in zip(sample.class_ids, labels, strict=True):
        cv2.rectangle(tile, (x1, y1), (x2, y2), _LABEL_COLOUR, 1)
        # At the bottom, because a detection's caption is at the top.
        name = evaluation.classes[class_id]
        (width, height), _ = cv2.getTextSize(name, _FONT, 0.35, 1)
        top = min(y2, size[1] - height - 4)
        cv2.rectangle(tile, (x1, top), (x1 + width + 4, top + height + 3), _LABEL_COLOUR, cv2.FILLED)
        cv2.putText(tile, name, (x1 + 2, top + height), _FONT, 0.35, (0, 0, 0), 1, cv2.LINE_AA)
    shown = evaluation.shown(image)
    scaled = [found._replace(box=tuple(box)) for found, box in zip(shown, shown.boxes * scale, strict=True)]
    classes = ", ".join(evaluation.classes[class_id] for class_id in np.unique(sample.class_ids))
    note = f"{classes}, nothing detected: " if labels and not scaled else ""
    return Picture(draw_detections(tile, scaled), note + sample.path.name)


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


def worst_errors(evaluation: Evaluation, kind: ErrorKind, count: int) -> list[int]:
    images = (error.image for error in list_errors(evaluation) if error.kind == kind)
    return one_for_each_scene(evaluation.samples, images, count)
