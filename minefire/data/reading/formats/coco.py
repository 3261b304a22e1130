"""COCO: one JSON file for many images."""

import json
from collections import Counter
from contextlib import suppress
from typing import Any

from minefire.data.reading.labels import (
    Fault,
    FoundLabels,
    ImageLabels,
    LabelBox,
    LabelError,
    enclosing_box,
    number,
)
from minefire.data.reading.listing import Listing, ambiguous, no_image, split_of_name

MAX_COCO_BYTES = 512 << 20


def read_coco(listing: Listing, chosen: str | None = None) -> FoundLabels:
    found = FoundLabels("COCO")
    for file in [chosen] if chosen else listing.files(".json"):
        try:
            document = _parse(listing.read_bytes(file, MAX_COCO_BYTES))
            if _is_coco(document):
                _read_document(document, file, listing, found)
        except LabelError as error:
            found.unreadable.append(Fault(file, error.cause, error.line))
    return found


def _parse(content: bytes) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise LabelError(f"not valid JSON: {error.msg}", error.lineno) from None
    except RecursionError:
        raise LabelError("nested too deeply") from None
    except ValueError as error:
        raise LabelError(f"not valid JSON in UTF-8: {error}") from None


def _is_coco(document: Any) -> bool:
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        return False
    return not any("caption" in annotation for annotation in _entries(document, "annotations")[:1])


def _entries(document: dict[str, Any], section: str, *needed: str) -> list[dict[str, Any]]:
    entries = document.get(section)
    if not isinstance(entries, list):
        raise LabelError(f"`{section}` must be a list")
    for place, entry in enumerate(entries, 1):
        if not isinstance(entry, dict):
            raise LabelError(f"entry {place} of `{section}` must be an object")
        for key in needed:
            if not isinstance(entry.get(key), str | int | float):
                raise LabelError(f"entry {place} of `{section}` has no `{key}`")
    return entries


def _id(value: object) -> str:
    """Exporters write the same id as 1, 1.0 and "1"."""
    return str(value).strip().removesuffix(".0")


def _read_document(document: dict[str, Any], file: str, listing: Listing, found: FoundLabels) -> None:
    names: dict[str, str] = {}
    for category in _entries(document, "categories", "id", "name"):
        name = str(category["name"]).strip()
        if names.setdefault(_id(category["id"]), name) != name:
            raise LabelError(f"two categories have the id {category['id']}")
    entries = _entries(document, "images", "id", "file_name")
    uses = Counter(_id(entry["id"]) for entry in entries)
    annotations: dict[str, list[dict[str, Any]]] = {}
    for annotation in _entries(document, "annotations", "image_id"):
        annotations.setdefault(_id(annotation["image_id"]), []).append(annotation)
    for unlisted in sorted(annotations.keys() - uses.keys()):
        found.faults.append(
            Fault(file, f"annotations have the image_id {unlisted}, which is not in `images`")
        )
    found.class_names.update(names.values())
    split = split_of_name(file)
    for entry in entries:
        images = listing.resolve(str(entry["file_name"]), file)
        if not images:
            found.faults.append(Fault(file, no_image(f"named {entry['file_name']!r}")))
        labels = ImageLabels(file)
        try:
            if len(images) > 1:
                raise ambiguous(images)
            if uses[_id(entry["id"])] > 1:
                raise LabelError(f"two images have the id {entry['id']}")
            _read_image(entry, annotations.get(_id(entry["id"]), []), names, labels)
        except LabelError as error:
            labels.error = LabelError(f"{entry['file_name']}: {error.cause}")
        for image in images:
            found.add(image, labels)
            if split:
                found.splits.setdefault(split, set()).add(image)


def _read_image(
    entry: dict[str, Any], annotations: list[dict[str, Any]], names: dict[str, str], labels: ImageLabels
) -> None:
    with suppress(LabelError):  # The image itself has the last word on its size.
        labels.stated_size = (number(entry.get("width"), "width"), number(entry.get("height"), "height"))
    labels.model_labelled = entry.get("model_labelled") is True
    for annotation in annotations:
        category = _id(annotation.get("category_id"))
        if category not in names:
            raise LabelError(f"the category_id {category} is not in `categories`")
        labels.boxes.append(LabelBox(names[category], _box(annotation)))
        if annotation.get("iscrowd") in (1, "1"):
            labels.mends.append("kept a box marked difficult or crowd as an ordinary box")


def _box(annotation: dict[str, Any]) -> tuple[float, float, float, float]:
    box, outlines = annotation.get("bbox"), annotation.get("segmentation")
    if isinstance(box, list) and len(box) == 4 and any(box):
        x, y, width, height = (number(value, "a value of `bbox`") for value in box)
        return x, y, x + width, y + height
    if isinstance(outlines, list) and all(isinstance(line, list) and len(line) % 2 == 0 for line in outlines):
        points = [number(value, "a value of `segmentation`") for line in outlines for value in line]
        if points:
            return enclosing_box(points)
    raise LabelError("an annotation has neither a `bbox` of x, y, width and height nor a polygon")
