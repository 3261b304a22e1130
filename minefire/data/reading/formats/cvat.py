"""CVAT for images 1.1: one XML file for many images."""

from xml.etree.ElementTree import Element

from minefire.data.reading.found import FoundLabels
from minefire.data.reading.labels import LabelBox, LabelError, is_prediction, no_area, number
from minefire.data.reading.listing import split_of_folder
from minefire.data.reading.shapes import ellipse_box, enclosing_box, rotated_box


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations" and any(child.tag in ("version", "image", "track") for child in root)


def read_cvat(root: Element, file: str, found: FoundLabels) -> None:
    if root.find("track") is not None:
        raise LabelError("holds video tracks. Export the task as `CVAT for images 1.1`.")
    if (root.findtext("meta//flipped") or "").strip().lower() == "true":
        raise LabelError("was drawn on flipped images. Export it from a newer CVAT.")
    found.class_names.update(
        (label.findtext("name") or "").strip()
        for label in root.iterfind("meta//labels/label")
        if label.findtext("type") != "tag"
    )
    for image in root.iterfind("image"):
        with found.entry(file, image.get("name", ""), split_of_folder(image.get("subset", ""))) as labels:
            labels.state_size(image.get("width"), image.get("height"))
            for shape in image:
                name = shape.get("label", "").strip()
                if not name:
                    raise LabelError(f"a <{shape.tag}> has no label")
                if shape.tag == "tag":
                    labels.tags.append(name)
                elif shape.get("outside") != "1":
                    labels.boxes.append(_box(name, shape))
                    fields = {each.get("name", ""): each.text for each in shape.iterfind("attribute")}
                    # Editing a model's shape changes its source to "semi-auto".
                    labels.model_labelled |= shape.get("source") == "auto"
                    labels.model_labelled |= is_prediction(fields | shape.attrib)


def _box(name: str, shape: Element) -> LabelBox:
    def values(*keys: str) -> list[float]:
        return [number(shape.get(key), f"`{key}` of a <{shape.tag}>") for key in keys]

    rotation = number(shape.get("rotation") or 0, "`rotation`")
    match shape.tag:
        case "box":
            return LabelBox(name, rotated_box(enclosing_box(values("xtl", "ytl", "xbr", "ybr")), rotation))
        case "ellipse":
            x, y, radius_x, radius_y = values("cx", "cy", "rx", "ry")
            return LabelBox(name, ellipse_box(x, y, radius_x, radius_y, rotation))
        case "mask":
            x, y, width, height = values("left", "top", "width", "height")
            return LabelBox(name, (x, y, x + width, y + height))
        case "polygon":
            pairs = [pair.partition(",")[::2] for pair in shape.get("points", "").strip("; ").split(";")]
            points = [number(value, "a value of `points`") for pair in pairs for value in pair]
            return LabelBox(name, enclosing_box(points))
    return no_area(name, shape.tag)
