"""Pascal VOC: one XML file for each image."""

import re
from xml.etree.ElementTree import Element

from minefire.data.reading.found import FoundLabels
from minefire.data.reading.labels import KEPT_DIFFICULT, LabelBox, LabelError, is_prediction, number
from minefire.data.reading.shapes import enclosing_box, rotated_box

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def is_voc(root: Element) -> bool:
    return root.tag == "annotation"


def read_voc(root: Element, file: str, found: FoundLabels) -> None:
    with found.sidecar(file, (root.findtext("filename") or "").strip()) as labels:
        labels.state_size(root.findtext("size/width"), root.findtext("size/height"))
        for place, thing in enumerate(root.iter("object"), 1):
            fields = _fields(thing)
            if fields.get("deleted") == "1":
                continue
            if not fields.get("name"):
                raise LabelError(f"object {place} has no <name>")
            if "robndbox" in fields or number(fields.get("angle") or 0, f"<angle> of object {place}"):
                raise LabelError(f"object {place} is an oriented box. Export upright boxes or polygons.")
            rotation = number(fields.get("rotation") or 0, f"the rotation of object {place}")
            shapes = [
                [number(box.findtext(corner), f"<{corner}> of object {place}") for corner in _CORNERS]
                for box in thing.findall("bndbox")
            ] or [_polygon(thing, place)]
            for points in shapes:
                box = enclosing_box(points)
                labels.boxes.append(LabelBox(fields["name"], rotated_box(box, rotation)))
                if len(points) == 4 and tuple(points) != box:
                    labels.mends.append("put a box's corners in order")
            labels.model_labelled |= is_prediction(fields)
            if fields.get("difficult") == "1":
                labels.mends.append(KEPT_DIFFICULT)


def _fields(thing: Element) -> dict[str, str]:
    """An object's own tags, and the attributes that CVAT adds as elements or as `name=value` text."""
    pairs = re.findall(r"\b(\w+)=([^,\s]*)", thing.findtext("attributes") or "")
    pairs += [(each.findtext("name"), each.findtext("value")) for each in thing.iterfind("attributes/*")]
    pairs += [(child.tag, child.text) for child in (*thing.iterfind("bndbox/*"), *reversed(thing))]
    return {name: (value or "").strip() for name, value in pairs}


def _polygon(thing: Element, place: int) -> list[float]:
    tags = [tag for tag in thing.iterfind("polygon//") if tag.tag.startswith(("x", "y"))]
    if len(tags) < 6 or [tag.tag[0] for tag in tags] != ["x", "y"] * (len(tags) // 2):
        raise LabelError(f"object {place} has neither a <bndbox> nor a <polygon>")
    return [number(tag.text, f"<{tag.tag}> of object {place}") for tag in tags]
