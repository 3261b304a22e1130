"""Ultralytics NDJSON: a line for the data set, then a line for each image, with YOLO rows as lists."""

from typing import Any

from minefire.data.reading.formats.yolo import add_row
from minefire.data.reading.found import FoundLabels
from minefire.data.reading.labels import ImageLabels, LabelError, number
from minefire.data.reading.listing import split_of_folder
from minefire.data.reading.parsing import mapping, parse_json

_BOXES, _POLYGONS, _POSE = ("boxes", "bboxes"), ("segments", "obb"), "pose"


def is_ndjson(text: str) -> bool:
    return mapping(parse_json(text.lstrip().partition("\n")[0], 1)).get("type") == "dataset"


def read_ndjson(text: str, file: str, found: FoundLabels) -> None:
    lines = [(line, content) for line, content in enumerate(text.split("\n"), 1) if content.strip()]
    (_, dataset), *records = ((line, mapping(parse_json(content, line))) for line, content in lines)
    if dataset.get("task", "detect") not in ("detect", "segment", "obb", "pose"):
        raise LabelError(f"its task is {dataset['task']!r}, which has no boxes", 1)
    listed = dataset.get("class_names")
    pairs = enumerate(listed) if isinstance(listed, list) else mapping(listed).items()
    names = {str(key): str(name).strip() for key, name in pairs}
    found.class_names.update(names.values())
    for line, record in records:
        if not isinstance(record.get("file"), str):
            raise LabelError("an image has no `file`", line)
        with found.entry(file, record["file"], split_of_folder(str(record.get("split")))) as labels:
            annotations = record.get("annotations") or {}
            if not isinstance(annotations, dict):
                raise LabelError("`annotations` must be an object", line)
            # An image may give the same objects in several ways.
            kind = next((key for key in (*_BOXES, *annotations) if annotations.get(key)), None)
            if kind:
                _read_rows(kind, annotations[kind], names, labels, line)


def _read_rows(kind: str, rows: Any, names: dict[str, str], labels: ImageLabels, line: int) -> None:
    if kind not in (*_BOXES, *_POLYGONS, _POSE):
        raise LabelError(f"`{kind}` annotations give no boxes", line)
    if not isinstance(rows, list) or not all(isinstance(row, list) and row for row in rows):
        raise LabelError(f"`{kind}` must be a list of rows", line)
    for row in rows:
        class_id, *values = (number(value, f"a value of `{kind}`", line) for value in row)
        name = names.get(f"{class_id:g}") if names else f"{class_id:g}"
        if name is None:
            raise LabelError(f"class {class_id:g} is not in `class_names`", line)
        end = len(values) if kind in _POLYGONS else 4
        add_row(labels, name, values[:end], [] if kind == _POSE else values[end:], line)
