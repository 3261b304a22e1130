"""Roboflow's `_annotations.txt`: a line for each image, with `x1,y1,x2,y2,class` for each box, in pixels."""

import re
from collections.abc import Collection
from posixpath import basename, dirname

from minefire.core.images import IMAGE_SUFFIXES
from minefire.data.reading.formats.yolo import class_name
from minefire.data.reading.formats.yolo_names import ClassIds, NameFile
from minefire.data.reading.found import FoundLabels
from minefire.data.reading.labels import LabelBox, LabelError, number

# An image's name may hold spaces.
_END_OF_NAME = re.compile(rf"(?:{'|'.join(map(re.escape, IMAGE_SUFFIXES))})(?=\s|$)", re.IGNORECASE)


def is_roboflow_txt(file: str) -> bool:
    return basename(file).lower() == "_annotations.txt"


def read_roboflow_txt(
    text: str, file: str, found: FoundLabels, name_files: list[NameFile], mapped: Collection[str]
) -> None:
    if not text.strip():
        raise LabelError("is empty, as after a failed download")
    class_ids = ClassIds(name_files, dirname(file), mapped)
    found.class_names.update(name for each in class_ids.files for name in each.names.values())
    for line, content in enumerate(text.splitlines(), 1):
        if not content.strip():
            continue
        if not (name := _END_OF_NAME.search(content)):
            raise LabelError("a line must start with the name of an image", line)
        with found.entry(file, content[: name.end()].strip()) as labels:
            for box in content[name.end() :].split():
                *corners, class_id = box.split(",")
                if len(corners) != 4 or not class_id:
                    raise LabelError(f"{box[:40]!r} is not `x1,y1,x2,y2,class`", line)
                x1, y1, x2, y2 = (number(value, "a coordinate", line) for value in corners)
                labels.boxes.append(
                    LabelBox(class_name(class_id, class_ids.name, line), (x1, y1, x2, y2), line)
                )
