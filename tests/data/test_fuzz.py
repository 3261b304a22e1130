"""A damaged label file gives boxes inside its image or an error that names a file, and nothing else."""

import json
import tempfile
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from minefire.core.errors import MinefireError
from minefire.data.convert import convert
from minefire.data.prepare import settings_for
from support.fuzz import damaged_bytes, damaged_json
from support.label_sets import (
    FIRE,
    NAMES,
    ROWS,
    coco,
    cvat,
    jpeg,
    label_studio,
    labelme,
    ndjson,
    region,
    voc,
    write,
)

IMAGE = jpeg()
DATA_YAML = f"path: .\ntrain: images\nval: [images]\nnc: 2\n{NAMES}"
YOLO = {"images/a.jpg": IMAGE, "labels/a.txt": ROWS, "data.yaml": DATA_YAML}
YAML_FIELDS = {
    "path": ".",
    "train": "images",
    "val": ["images"],
    "nc": 2,
    "names": {"0": "fire", "1": "smoke"},
}
OUTLINED = json.loads(coco(segmentation=[[20, 10, 80, 10, 80, 50]], iscrowd=0))
TURNED = [region(region(FIRE)["value"] | {"rotation": 10}, id="r")]
HEADER, RECORD = ndjson().encode().splitlines(keepends=True)
DAMAGED_RECORD = damaged_json(json.loads(RECORD)).map(lambda record: HEADER + record)


def with_file(files, name, contents):
    return contents.map(lambda content: files | {name: content})


DAMAGED_SETS = st.one_of(
    with_file(YOLO, "labels/a.txt", damaged_bytes(ROWS.encode())),
    with_file(YOLO, "data.yaml", damaged_bytes(DATA_YAML.encode()) | damaged_json(YAML_FIELDS)),
    with_file(YOLO, "images/a.jpg", damaged_bytes(IMAGE)),
    with_file(YOLO, "scenes.csv", damaged_bytes(b"image,scene\nimages/a.jpg,one\n")),
    with_file({"a.jpg": IMAGE}, "a.xml", damaged_bytes(voc().encode())),
    with_file({"a.jpg": IMAGE}, "all.json", damaged_bytes(coco().encode()) | damaged_json(OUTLINED)),
    with_file({"a.jpg": IMAGE}, "a.json", damaged_json(json.loads(labelme()))),
    with_file({"a.jpg": IMAGE}, "all.json", damaged_json(json.loads(label_studio(TURNED)))),
    with_file({"a.jpg": IMAGE}, "all.xml", damaged_bytes(cvat().encode())),
    with_file({"a.jpg": IMAGE}, "all.ndjson", damaged_bytes(ndjson().encode()) | DAMAGED_RECORD),
    with_file(
        {"a.jpg": IMAGE, "_classes.txt": "fire"}, "_annotations.txt", damaged_bytes(b"a.jpg 2,1,80,50,0")
    ),
)


@settings(max_examples=500, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(DAMAGED_SETS)
def test_a_damaged_set_is_read_or_refused_by_name(files):
    with tempfile.TemporaryDirectory() as scratch:
        source, out = write(Path(scratch, "source"), files), Path(scratch, "out.json")
        try:
            convert(settings_for(source), out)
        except MinefireError as error:
            assert "source" in str(error)
            assert not out.exists()
            return
        for annotation in json.loads(out.read_bytes())["annotations"]:
            x, y, width, height = annotation["bbox"]
            assert 0 <= x < x + width <= 200.01
            assert 0 <= y < y + height <= 100.01
