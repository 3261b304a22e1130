"""labelme, and the tools that share its format, such as X-AnyLabeling: one JSON file for each image."""

import math
from typing import Any

from minefire.data.reading.found import FoundLabels
from minefire.data.reading.labels import LabelBox, is_prediction, no_area
from minefire.data.reading.parsing import coordinates, mapping, objects
from minefire.data.reading.shapes import ellipse_box, enclosing_box

# The points of a mask are the corners of its box. Those of a rotated rectangle are already rotated.
_AREAS = ("rectangle", "polygon", "mask", "oriented_rectangle", "rotation", "quadrilateral")


def is_labelme(document: Any) -> bool:
    return isinstance(document, dict) and {"shapes", "imagePath"} <= document.keys()


def read_labelme(document: dict[str, Any], file: str, found: FoundLabels) -> None:
    with found.sidecar(file, str(document["imagePath"] or "")) as labels:
        labels.state_size(document.get("imageWidth"), document.get("imageHeight"))
        labels.tags = [name for name, is_set in mapping(document.get("flags")).items() if is_set]
        labels.submitted = True
        for shape in objects(document["shapes"], "shapes", "label"):
            labels.boxes.append(_box(shape))
            labels.model_labelled |= is_prediction(shape)


def _box(shape: dict[str, Any]) -> LabelBox:
    name, kind = str(shape["label"]).strip(), shape.get("shape_type") or "polygon"
    points = coordinates(shape.get("points"))
    if kind == "circle" and len(points) == 4:  # The centre, and a point on the rim
        radius = math.dist(points[:2], points[2:])
        return LabelBox(name, ellipse_box(points[0], points[1], radius, radius))
    return LabelBox(name, enclosing_box(points)) if kind in _AREAS else no_area(name, kind)
