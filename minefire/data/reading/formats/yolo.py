"""YOLO text labels, as Ultralytics, Roboflow, Darknet and LabelImg lay them out."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from minefire.data.reading.formats.split_lists import add_yaml_splits
from minefire.data.reading.formats.yolo_names import ClassIds, find_name_files
from minefire.data.reading.labels import (
    Fault,
    FoundLabels,
    ImageLabels,
    LabelBox,
    LabelError,
    enclosing_box,
    number,
)
from minefire.data.reading.listing import DRAFTS_FOLDER, Listing, ambiguous, no_image

_LARGEST_FRACTION = 1.5
_ROW_START = re.compile(r"\s*\d[\d.e+]*([\s,;]+-?[\d.][\d.e+-]*){4}")


def read_yolo(listing: Listing, chosen_yaml: Path | None, mapped: Collection[str]) -> FoundLabels:
    """`mapped` holds the keys of the user's class map: an id among them needs no name."""
    found = FoundLabels("YOLO")
    name_files = find_name_files(listing, chosen_yaml)
    has_keypoints = any("kpt_shape" in each.fields for each in name_files)
    class_ids: dict[str, ClassIds] = {}
    for file in listing.files(".txt"):
        images = listing.images_for(file)
        if not images:
            with suppress(LabelError):  # What cannot be read and has no image is not a label.
                if _ROW_START.match(listing.read_text(file)):
                    found.faults.append(Fault(file, no_image()))
            continue
        folder = file.rpartition("/")[0]
        if folder not in class_ids:
            class_ids[folder] = ClassIds(name_files, folder, mapped)
        labels = ImageLabels(file, fractions=True, model_labelled=DRAFTS_FOLDER in folder.split("/"))
        try:
            if len(images) > 1:
                raise ambiguous(images)
            parse_rows(listing.read_text(file), labels, class_ids[folder].name, has_keypoints)
        except LabelError as error:
            labels.error = error
        for image in images:
            found.add(image, labels)
    for each in name_files:
        found.class_names.update(each.names.values())
        add_yaml_splits(found, listing, each.file, each.fields)
    return found


def parse_rows(
    text: str, labels: ImageLabels, name_of: Callable[[int, int], str], has_keypoints: bool
) -> None:
    for line, content in enumerate(text.splitlines(), 1):
        fields = _split_fields(content.partition("#")[0].replace('"', ""))
        if not fields:
            continue
        values = [number(field, "a coordinate", line) for field in fields[1:]]
        if has_keypoints:
            values = values[:4]
        elif len(values) == 5:
            labels.model_labelled |= _is_confidence(values.pop(), line)
            labels.mends.append("ignored a column of confidences or track ids")
        labels.boxes.append(LabelBox(_class_name(fields[0], name_of, line), _box(values, line), line))


def _split_fields(line: str) -> list[str]:
    """A comma separates fields, unless something else does: then it is a decimal comma."""
    fields = line.replace(";", " ").split()
    if "," in line and (len(fields) < 5 or any(field.strip(",") != field for field in fields)):
        if re.search(r",\s*,\s*[^\s,]", line):  # Closing up an empty field would shift the others.
            return line.split(",")
        return line.replace(",", " ").split()
    return fields


def _is_confidence(value: float, line: int) -> bool:
    if value < 0 or (value > 1 and not value.is_integer()):
        raise LabelError(f"the sixth value, {value:g}, is neither a confidence nor a track id", line)
    return 0 < value < 1


def _class_name(field: str, name_of: Callable[[int, int], str], line: int) -> str:
    if field[0].isalpha():
        return field
    class_id = number(field, "the class", line)
    if class_id < 0 or not class_id.is_integer():
        raise LabelError(f"the class is {field[:40]}, not a whole number from 0 up", line)
    return name_of(int(class_id), line)


def _box(values: list[float], line: int) -> tuple[float, float, float, float]:
    if len(values) < 4 or len(values) % 2:
        raise LabelError(
            f"{len(values) + 1} values, but a row is `class x y width height`, or a class and x y pairs", line
        )
    if max(values) > _LARGEST_FRACTION:
        raise LabelError(
            f"{max(values):g} looks like pixels, but YOLO coordinates run from 0 to 1. "
            "Divide them by the image's width and height.",
            line,
        )
    if len(values) > 4:
        return enclosing_box(values)
    x, y, width, height = values
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
