"""YOLO text labels, as Ultralytics, Roboflow, Darknet and LabelImg lay them out."""

import math
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache, partial

from minefire.data.reading.formats.split_lists import add_yaml_splits
from minefire.data.reading.formats.yolo_names import ClassIds, NameFile
from minefire.data.reading.found import FoundLabels
from minefire.data.reading.labels import ImageLabels, LabelBox, LabelError, number
from minefire.data.reading.listing import Listing
from minefire.data.reading.shapes import Box, enclosing_box

_LARGEST_FRACTION = 1.5
_ROW_START = re.compile(r"\s*\d[\d.e+]*([\s,;]+-?[\d.][\d.e+-]*){4}")


def read_yolo(
    files: list[str], found: FoundLabels, name_files: list[NameFile], mapped: Collection[str]
) -> list[str]:
    """Returns the files that are not YOLO labels. An id among the `mapped` keys needs no name."""
    listing, others = found.listing, []
    folders: dict[str, list[str]] = {}
    for file in files:
        if listing.images_for(file):
            folders.setdefault(file.rpartition("/")[0], []).append(file)
        elif _starts_with_row(listing, file):
            found.add_orphan(file)
        else:
            others.append(file)
    keypoints = max(map(_keypoint_values, name_files), default=0)
    for folder, label_files in folders.items():
        name_of = ClassIds(name_files, folder, mapped).name
        extra_columns = cache(partial(_extra_columns, listing, label_files))
        for file in label_files:
            with found.sidecar(file) as labels:
                parse_rows(listing.read_text(file), labels, name_of, keypoints, extra_columns)
    for each in name_files:
        found.class_names.update(each.names.values())
        add_yaml_splits(found, listing, each.file, each.fields)
    return others


def _starts_with_row(listing: Listing, file: str) -> bool:
    with suppress(LabelError):
        return bool(_ROW_START.match(listing.read_text(file)))
    return False


def _keypoint_values(name_file: NameFile) -> int:
    shape = name_file.fields.get("kpt_shape")
    return math.prod(shape) if isinstance(shape, list) and {*map(type, shape)} == {int} else 0


def _rows(text: str) -> Iterator[tuple[int, str, list[float]]]:
    for line, content in enumerate(text.splitlines(), 1):
        if fields := _split_fields(content.partition("#")[0].replace('"', "")):
            yield line, fields[0], [number(field, "a coordinate", line) for field in fields[1:]]


def _extra_columns(listing: Listing, files: list[str]) -> int:
    """How many values end each long row of a folder: a confidence, that and a track id, or none.

    One row cannot tell: a box with both is as long as a triangle, and track id 1 is also the bottom edge.
    """
    all_odd, all_tracked, all_boxes, has_high_id = True, True, True, False
    for file in files:
        with suppress(LabelError):
            for *_, values in _rows(listing.read_text(file)):
                if len(values) > 5:
                    all_odd &= len(values) % 2 == 1
                    all_tracked &= len(values) % 2 == 0 and 0 < values[-2] <= 1 and values[-1].is_integer()
                    all_boxes &= len(values) == 6
                    has_high_id |= values[-1] > _LARGEST_FRACTION
        if not (all_odd or all_tracked):
            return 0
    return 1 if all_odd else 2 if all_boxes or has_high_id else 0


def parse_rows(
    text: str,
    labels: ImageLabels,
    name_of: Callable[[int, int], str],
    keypoint_values: int = 0,
    extra_columns: Callable[[], int] = lambda: 0,
) -> None:
    for line, first, values in _rows(text):
        if keypoint_values:
            shape, extra = values[:4], values[4 + keypoint_values :]
        else:
            end = 4 if len(values) <= 5 else len(values) - extra_columns()
            shape, extra = values[:end], values[end:]
        add_row(labels, class_name(first, name_of, line), shape, extra, line)


def add_row(labels: ImageLabels, name: str, shape: list[float], extra: list[float], line: int) -> None:
    """`extra` is what follows the box or polygon: a confidence, a track id, or both."""
    labels.boxes.append(LabelBox(name, _box(shape, line), line, normalised=True))
    if extra:
        labels.model_labelled |= _is_confidence(extra[0], line) or len(extra) > 1
        labels.mends.append("ignored a column of confidences or track ids")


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
        raise LabelError(
            f"the value after the shape, {value:g}, is neither a confidence nor a track id", line
        )
    return 0 < value < 1


def class_name(field: str, name_of: Callable[[int, int], str], line: int) -> str:
    if field[0].isalpha():
        return field
    class_id = number(field, "the class", line)
    if class_id < 0 or not class_id.is_integer():
        raise LabelError(f"the class is {field[:40]}, not a whole number from 0 up", line)
    return name_of(int(class_id), line)


def _box(values: list[float], line: int) -> Box:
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
