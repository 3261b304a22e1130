"""COCO: one JSON file for many images."""

from collections import Counter
from posixpath import basename
from typing import Any

from minefire.data.reading.found import FoundLabels
from minefire.data.reading.labels import (
    KEPT_DIFFICULT,
    Fault,
    ImageLabels,
    LabelBox,
    LabelError,
    is_prediction,
    number,
    score_in,
)
from minefire.data.reading.listing import LABEL_STUDIO_PREFIX, split_of_name
from minefire.data.reading.parsing import mapping, objects
from minefire.data.reading.shapes import Box, enclosing_box, rotated_box

_XYWH = 1  # detectron2's BoxMode.XYWH_ABS


def is_coco(document: Any) -> bool:
    if not isinstance(document, dict) or not {"images", "annotations"} <= document.keys():
        return False
    return not any("caption" in entry for entry in objects(document["annotations"], "annotations")[:1])


def _id(value: object) -> str:
    """Exporters write the same id as 1, 1.0 and "1"."""
    return str(value).strip().removesuffix(".0")


def read_coco(document: dict[str, Any], file: str, found: FoundLabels) -> None:
    categories = objects(document.get("categories"), "categories", "id", "name")
    entries = objects(document["images"], "images", "id", "file_name")
    # CVAT keeps a shape's rotation and score among its attributes.
    annotations = [
        mapping(annotation.get("attributes")) | annotation
        for annotation in objects(document["annotations"], "annotations", "image_id")
    ]
    names: dict[str, str] = {}
    for category in categories:
        name = str(category["name"]).strip()
        if names.setdefault(_id(category["id"]), name) != name:
            raise LabelError(f"two categories have the id {category['id']}")
    has_predictions = any(map(is_prediction, annotations))
    # In a model's output, an image without boxes is only one where the model saw nothing.
    only_predictions = has_predictions and None not in map(score_in, annotations)
    from_label_studio = mapping(document.get("info")).get("contributor") == "Label Studio"
    uses = Counter(_id(entry["id"]) for entry in entries)
    by_image: dict[str, list[dict[str, Any]]] = {}
    for annotation in annotations:
        by_image.setdefault(_id(annotation["image_id"]), []).append(annotation)
    for unlisted in sorted(by_image.keys() - uses.keys()):
        cause = f"annotations have the image_id {unlisted}, which is not in `images`"
        found.orphans.append((unlisted, Fault(file, cause)))
    found.class_names.update(names[key] for key in names.keys() - _unused_parents(categories, annotations))
    for entry in entries:
        written, own = str(entry["file_name"]), by_image.get(_id(entry["id"]), [])
        with found.entry(file, written, split_of_name(file)) as labels:
            if uses[_id(entry["id"])] > 1:
                raise LabelError(f"two images have the id {entry['id']}")
            labels.state_size(entry.get("width"), entry.get("height"))
            labels.drawn_upright = from_label_studio or bool(LABEL_STUDIO_PREFIX.match(basename(written)))
            scored = only_predictions or (has_predictions and any(score_in(a) is not None for a in own))
            labels.model_labelled |= scored or entry.get("model_labelled") is True
            for annotation in own:
                _read_annotation(annotation, names, labels, from_label_studio)


def _unused_parents(categories: list[dict[str, Any]], annotations: list[dict[str, Any]]) -> set[str]:
    """Roboflow lists the project itself as the other categories' parent. It is not a labelled class."""
    used = {_id(annotation.get("category_id")) for annotation in annotations}
    parents = {str(category.get("supercategory")) for category in categories}
    return {
        _id(category["id"])
        for category in categories
        if str(category["name"]) in parents and category.get("supercategory") in (None, "", "none")
    } - used


def _read_annotation(
    annotation: dict[str, Any], names: dict[str, str], labels: ImageLabels, from_label_studio: bool
) -> None:
    category = _id(annotation.get("category_id"))
    if category not in names:
        raise LabelError(f"the category_id {category} is not in `categories`")
    x1, y1, x2, y2 = box = _box(annotation)
    width, height = labels.stated_size or (0, 0)
    if from_label_studio and annotation.get("segmentation") and min(width, height) > 0:
        # Its converter scales polygons by the stated size, and rectangles by the upright one.
        box = (x1 / width, y1 / height, x2 / width, y2 / height)
        labels.boxes.append(LabelBox(names[category], box, normalised=True))
    else:
        labels.boxes.append(LabelBox(names[category], box))
    if annotation.get("iscrowd") in (1, "1"):
        labels.mends.append(KEPT_DIFFICULT)


def _box(annotation: dict[str, Any]) -> Box:
    box, outlines = annotation.get("bbox"), annotation.get("segmentation")
    rotation = number(annotation.get("rotation") or 0, "`rotation`")
    if annotation.get("bbox_mode", _XYWH) != _XYWH:
        raise LabelError("`bbox_mode` says that `bbox` is not x, y, width and height. Convert it to those.")
    if number(annotation.get("angle") or 0, "`angle`"):
        raise LabelError(
            "`angle` may be in degrees or radians. Give `rotation`, in degrees about the centre."
        )
    if rotation and outlines:
        raise LabelError("nothing says whether `rotation` is already applied to `segmentation`. Remove one.")
    if isinstance(box, list) and len(box) == 4 and any(box):
        x, y, width, height = (number(value, "a value of `bbox`") for value in box)
        return rotated_box((x, y, x + width, y + height), rotation)
    if isinstance(outlines, list) and all(isinstance(line, list) and len(line) % 2 == 0 for line in outlines):
        points = [number(value, "a value of `segmentation`") for line in outlines for value in line]
        if points:
            return enclosing_box(points)
    raise LabelError("an annotation has neither a `bbox` of x, y, width and height nor a polygon")
