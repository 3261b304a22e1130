"""What labelling tools and models write: shapes, rotations, predictions, changed names and unread files."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minefire.core.errors import MinefireError
from minefire.data.convert import convert
from minefire.data.prepare import settings_for
from minefire.data.reading.shapes import ellipse_box, enclosing_box, rotated_box
from minefire.data.reading.source import read_source
from support.label_sets import (
    FIRE,
    FIRE_ROW,
    NAMES,
    ROWS,
    SMOKE,
    SMOKE_ROW,
    coco,
    cvat,
    cvat_box,
    jpeg,
    label_studio,
    labelme,
    ndjson,
    region,
    sideways_jpeg,
    voc,
    write,
)

IMAGE = jpeg()
BOTH = [FIRE, SMOKE]
LYING, STANDING = ("fire", 70, 40, 130, 60), ("fire", 90, 20, 110, 80)  # A quarter turn apart
ROBOFLOW = "a.jpg 20,10,80,50,0 100,20,180,90,1\n"
TRIANGLE = [[20, 10], [80, 20], [60, 50]]
TOUCHING_THE_BOTTOM = "0 0.1 0.1 0.4 0.2 0.3 1\n"


def read(folder, **options):
    settings = settings_for(folder, **options)
    return read_source(settings.sources[0], settings.classes, folder)


def boxes_of(item):
    pairs = zip(item.class_ids, item.boxes, strict=True)
    return [(("fire", "smoke")[class_id], *map(round, box)) for class_id, box in pairs]


def read_one(files, tmp_path):
    """`files` label the one image, which is images/a.jpg unless they bring their own."""
    image = {} if any(name.endswith(".jpg") for name in files) else {"images/a.jpg": IMAGE}
    source = read(write(tmp_path / "set", image | files), class_map={"belt": "drop"})
    assert (source.faults, source.unknown_classes) == ([], None)
    (item,) = source.items
    return item


def yolo_rows(rows, name="a", names=NAMES):
    return {"data.yaml": names, f"labels/{name}.txt": rows}


def coco_with(document, **changes):
    return json.dumps(json.loads(document) | changes)


def from_label_studio(document):
    return {
        "images/a.jpg": sideways_jpeg(),
        "r.json": coco_with(document, info={"contributor": "Label Studio"}),
    }


CONFIRMED = {
    "labelme": ({"images/a.json": labelme()}, BOTH),
    "labelme in its own folder, renamed": ({"json/7.json": labelme(imagePath="..\\images\\a.jpg")}, BOTH),
    "labelme polygon": ({"a.json": labelme(("fire", "polygon", TRIANGLE, None))}, [FIRE]),
    "labelme circle": (
        {"a.json": labelme(("fire", "circle", [[50, 50], [56, 58]]))},
        [("fire", 40, 40, 60, 60)],
    ),
    "labelme line of a dropped class": ({"a.json": labelme(("belt", "line", TRIANGLE[:2]))}, []),
    "labelme negative": ({"a.json": labelme(shapes=[], flags={"fire": False, "night": True})}, []),
    "cvat": ({"annotations.xml": cvat()}, BOTH),
    "cvat negative": ({"annotations.xml": cvat('<tag label="night"/>')}, []),
    "cvat corrected": ({"annotations.xml": cvat(cvat_box(FIRE, 'source="semi-auto"'))}, [FIRE]),
    "cvat rotated": ({"annotations.xml": cvat(cvat_box(LYING, 'rotation="90.00"'))}, [STANDING]),
    "cvat ellipse": (
        {"annotations.xml": cvat('<ellipse label="fire" cx="100" cy="50" rx="30" ry="10" rotation="90"/>')},
        [STANDING],
    ),
    "cvat polygon": ({"annotations.xml": cvat('<polygon label="fire" points="20,10;80,20;60,50"/>')}, [FIRE]),
    "cvat mask": (
        {
            "annotations.xml": cvat(
                '<mask label="fire" rle="0, 9" left="20" top="10" width="60" height="40"/>'
            )
        },
        [FIRE],
    ),
    "cvat's coco rotated": ({"c.json": coco([LYING], attributes={"rotation": 90.0})}, [STANDING]),
    "cvat's voc rotated": (
        {
            "a.xml": voc(
                [LYING],
                extra="<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>",
            )
        },
        [STANDING],
    ),
    "label studio": ({"project.json": label_studio()}, BOTH),
    "label studio local file": (
        {
            "images/a b.jpg": IMAGE,
            "p.json": label_studio(image="/data/local-files/?d=pit%5Cimages%5Ca%20b.jpg"),
        },
        BOTH,
    ),
    "label studio signed url": ({"p.json": label_studio(image="s3://pit/a.jpg?signature=1")}, BOTH),
    "label studio negative": ({"p.json": label_studio([], predictions=[{"result": [region(FIRE)]}])}, []),
    "label studio rotates about the corner": (
        {"p.json": label_studio([region(region(("fire", 110, 20, 170, 40))["value"] | {"rotation": 90})])},
        [STANDING],
    ),
    "label studio polygon": (
        {
            "p.json": label_studio(
                [region({"points": [[10, 10], [40, 20], [30, 50]], "polygonlabels": ["fire"]})]
            )
        },
        [FIRE],
    ),
    "label studio ellipse": (
        {
            "p.json": label_studio(
                [region({"x": 50, "y": 50, "radiusX": 15, "radiusY": 10, "ellipselabels": ["fire"]})]
            )
        },
        [LYING],
    ),
    "label studio separate labels": (
        {
            "p.json": label_studio(
                [
                    region({"x": 10, "y": 10, "width": 30, "height": 40} | labels, id="r")
                    for labels in ({}, {"labels": ["fire"]}, {"choices": ["small"]})
                ]
            )
        },
        [FIRE],
    ),
    "label studio latest annotation": (
        {
            "p.json": label_studio(
                annotations=[
                    {"result": [region(FIRE)], "updated_at": "2026-02"},
                    {"result": [region(SMOKE)], "updated_at": "2026-01"},
                    {"result": [], "updated_at": "2026-03", "was_cancelled": True},
                ]
            )
        },
        [FIRE],
    ),
    "label studio json-min": (
        {"p.json": json.dumps([{"image": "a.jpg", "annotation_id": 4, "label": [region(FIRE)["value"]]}])},
        [FIRE],
    ),
    "label studio's upload prefix": (yolo_rows(ROWS, "0a1b2c3d-a"), BOTH),
    "label studio's two prefixes": (yolo_rows(ROWS, "ffee0011__0a1b2c3d-a"), BOTH),
    "label studio's quoted path": (yolo_rows(ROWS, "ffee0011__pit%5Ca"), BOTH),
    "label studio's cleaned name": (yolo_rows(ROWS, "0a1b2c3d-a_2") | {"images/a (2).jpg": IMAGE}, BOTH),
    "label studio's prefix in voc": ({"Annotations/0a1b2c3d-a.xml": voc(filename="0a1b2c3d-a.jpg")}, BOTH),
    "label studio's coco of a phone photo": (
        from_label_studio(coco([FIRE], (100, 200), "images/0a1b2c3d-a.jpg")),
        [FIRE],
    ),
    "label studio's coco polygon on a phone photo": (
        from_label_studio(
            coco([("fire", 10, 20, 40, 100)], (100, 200), segmentation=[[10, 20, 40, 20, 40, 100]])
        ),
        [FIRE],
    ),
    "boxes that fit only the upright photo": (
        {"a.jpg": sideways_jpeg(), "c.json": coco(size=(100, 200))},
        BOTH,
    ),
    "coco with a converter's score": ({"c.json": coco(score=1.0)}, BOTH),
    "ndjson": ({"pit.ndjson": ndjson()}, BOTH),
    "ndjson segments": (
        {"pit.ndjson": ndjson({"segments": [[0, 0.1, 0.1, 0.4, 0.2, 0.3, 0.5]]}, "segment")},
        [FIRE],
    ),
    "ndjson pose": (
        {"pit.ndjson": ndjson({"pose": [[0, 0.25, 0.3, 0.3, 0.4, 0.9, 0.9, 2]]}, "pose")},
        [FIRE],
    ),
    "roboflow": ({"_annotations.txt": ROBOFLOW, "_classes.txt": "fire\nsmoke"}, BOTH),
    "roboflow negative with a space": (
        {"a b.jpg": IMAGE, "_annotations.txt": "\ufeffa b.jpg\r\n\r\n", "_classes.txt": "fire"},
        [],
    ),
    "a triangle among polygons": (
        yolo_rows(TOUCHING_THE_BOTTOM + "1 0.5 0.2 0.9 0.2 0.9 0.9 0.5 0.9"),
        [("fire", 20, 10, 80, 100), SMOKE],
    ),
    "labels outrank predictions in another format": (
        yolo_rows(FIRE_ROW) | {"c.json": coco(score=0.4)},
        [FIRE],
    ),
}


@pytest.mark.parametrize(("files", "boxes"), CONFIRMED.values(), ids=CONFIRMED)
def test_confirmed_labels(files, boxes, tmp_path):
    item = read_one(files, tmp_path)
    assert (boxes_of(item), item.model_labelled) == (boxes, False)


DRAFTS = {
    "coco score": {"c.json": coco([FIRE], score=0.31)},
    "coco score attribute": {"c.json": coco([FIRE], attributes={"score": "0.31"})},
    "voc confidence": {"a.xml": voc([FIRE], extra="<confidence>0.8</confidence>")},
    "labelme score": {"a.json": labelme(("fire", "polygon", TRIANGLE, 0.8))},
    "cvat auto": {"annotations.xml": cvat(cvat_box(FIRE, 'source="auto"'))},
    "label studio": {"p.json": label_studio(annotations=[], predictions=[{"result": [region(FIRE)]}])},
    "ndjson confidence": {"pit.ndjson": ndjson({"boxes": [[0, 0.25, 0.3, 0.3, 0.4, 0.8]]})},
    "yolo track 1": yolo_rows(f"{FIRE_ROW[:-1]} 0.87 1"),
    "yolo track 12": yolo_rows(f"{FIRE_ROW[:-1]} 0.87 12"),
    "yolo polygon": yolo_rows("0 0.1 0.1 0.4 0.2 0.3 0.5 0.87"),
    "yolo tracked polygon": yolo_rows("0 0.1 0.1 0.4 0.2 0.3 0.5 0.87 3"),
    "yolo pose": yolo_rows(f"{FIRE_ROW[:-1]} 0.9 0.9 2 0.87", names=NAMES + "kpt_shape: [1, 3]"),
}


@pytest.mark.parametrize("files", DRAFTS.values(), ids=DRAFTS)
def test_predictions_are_drafts(files, tmp_path):
    item = read_one(files, tmp_path)
    assert (boxes_of(item), item.model_labelled) == ([FIRE], True)


REFUSED = {
    "labelme point": ({"a.json": labelme(("fire", "point", [[5, 5]]))}, "a.json: a point of class 'fire'"),
    "labelme flag": ({"a.json": labelme(shapes=[], flags={"fire": True})}, "a.json: .* tagged 'fire'"),
    "labelme other size": ({"a.json": labelme(imageHeight=200)}, "a.json: made for a 200×200"),
    "cvat polyline": ({"c.xml": cvat('<polyline label="smoke" points="1,1;9,9"/>')}, "c.xml: a polyline"),
    "cvat tag": ({"c.xml": cvat('<tag label="Flame"/>')}, "c.xml: .* tagged 'Flame'"),
    "cvat video": ({"c.xml": '<annotations><track label="fire"/></annotations>'}, "c.xml: .*CVAT for images"),
    "label studio choice": ({"p.json": label_studio([{"value": {"choices": ["smoke"]}}])}, "tagged 'smoke'"),
    "label studio brush": (
        {"p.json": label_studio([region({"rle": [1], "brushlabels": ["fire"]})])},
        "a brush",
    ),
    "label studio no label": (
        {"p.json": label_studio([region({"x": 1, "rectanglelabels": []})])},
        "no label",
    ),
    "label studio rotated view": (
        {"p.json": label_studio([region(FIRE, image_rotation=90)])},
        "image_rotation",
    ),
    "label studio disagreement": (
        {"p.json": label_studio(annotations=[{"result": [region(FIRE)]}, {"result": []}])},
        "p.json: .*is empty",
    ),
    "coco corners": ({"c.json": coco(bbox_mode=0)}, "c.json: a.jpg: `bbox_mode`"),
    "coco angle": ({"c.json": coco(angle=0.5)}, "c.json: a.jpg: `angle`"),
    "voc oriented": ({"a.xml": voc(extra="<robndbox/>")}, "a.xml: object 1 is an oriented box"),
    "ndjson class": (
        {"p.ndjson": ndjson({"boxes": [[5, 0.5, 0.5, 0.1, 0.1]]})},
        "p.ndjson, line 2: .*class 5",
    ),
    "ndjson classification": ({"p.ndjson": ndjson(task="classify")}, "p.ndjson, line 1: .*no boxes"),
    "ndjson cut off": ({"p.ndjson": ndjson()[:-9]}, "p.ndjson, line 2: not valid JSON"),
    "roboflow short box": ({"_annotations.txt": "a.jpg 1,2,30,0"}, "_annotations.txt, line 1: .*x1,y1"),
    "an empty conversion": (yolo_rows("") | {"a.json": labelme()}, "a.json has other labels"),
}


@pytest.mark.parametrize(("files", "message"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_applied_is_refused_and_is_no_negative(files, message, tmp_path):
    folder = write(tmp_path / "set", files | {"a.jpg": IMAGE})
    with pytest.raises(MinefireError, match=message):
        convert(settings_for(folder, unlabelled="negative"), tmp_path / "out.json")


UNREAD = {
    "labels.csv": "filename,class,xmin,ymin,xmax,ymax\na.jpg,fire,1,2,30,40",
    "boxes.csv": "id;x;y;w;h\na;1;2;30;40".encode("utf-16"),
    "_classes.csv": "filename, fire, smoke\na.jpg, 1, 0",
    "createml.json": '[{"image": "a.jpg", "annotations": [{"label": "fire", "coordinates": {}}]}]',
    "results.json": '[{"image_id": 1, "bbox": [1, 2, 30, 40], "score": 0.5}]',
    "via.json": '{"a.jpg123": {"filename": "a.jpg", "regions": []}}',
    "output.manifest": '{"source-ref": "a.jpg", "bounding-box": {}}',
    "_annotations.txt": "",
    "train_list.txt": "a.jpg 1,2,30,40,0",
    "annotations.zip": b"PK",
    "train.tfrecord": b"\0",
    "ann/a.jpg.json": '{"objects": [{"classTitle": "fire"}]}',
    "a.json": '{"shapes": [',
    "a.xml": "<doc><item><bndbox/></item></doc>",
    "a_gt.txt": FIRE_ROW,
    "masks/a.png": IMAGE,
}


@pytest.mark.parametrize(("file", "content"), UNREAD.items(), ids=list(UNREAD))
def test_an_unread_file_is_named_and_its_image_is_no_negative(file, content, tmp_path):
    files = {"data.yaml": NAMES, "a.jpg": IMAGE, "b.jpg": IMAGE, "b.txt": ROWS, file: content}
    for unlabelled in ("negative", "set-aside"):
        source = read(write(tmp_path / "set", files), unlabelled=unlabelled)
        assert [item.name for item in source.items] == ["b.jpg"]
        assert [fault.file for fault in source.faults if fault.image == "a.jpg"] == [file]


def test_other_files_leave_negatives_alone(tmp_path):
    files = {"data.yaml": NAMES, "b.jpg": IMAGE, "b.txt": SMOKE_ROW, "quiet.jpg": IMAGE}
    files |= {"a.jpg": IMAGE, "a.json": labelme(), "c.jpg": IMAGE, "c.json": '{"shapes": ['}
    files |= {
        "README.roboflow.txt": "The bounding boxes of each image were exported on 2023-01-02",
        "notes.json": '{"categories": [{"id": 0, "name": "fire"}]}',
        "quiet.jpg.json": '{"title": "quiet.jpg", "width": 200}',
        "runs/results.csv": "epoch,loss,a,b\n1,0.5,0.4,0.3",
        "data-report/faults.csv": "file,cause\nx.jpg,the box (1, 2, 3, 4)",
        "labels.cache": b"\0",
    }
    source = read(write(tmp_path / "set", files), unlabelled="negative")
    assert {i.name: boxes_of(i) for i in source.items} == {"a.jpg": BOTH, "b.jpg": [SMOKE], "quiet.jpg": []}


@pytest.mark.parametrize(
    "content",
    [
        label_studio(annotations=[]),
        coco_with(coco(score=0.4), images=[{"id": 7, "file_name": "b.jpg"}, {"id": 8, "file_name": "a.jpg"}]),
    ],
    ids=["a task that nobody did", "a model that saw nothing"],
)
def test_an_image_that_nobody_looked_at_is_no_negative(content, tmp_path):
    source = read(
        write(tmp_path / "set", {"a.jpg": IMAGE, "b.jpg": IMAGE, "c.json": content}), unlabelled="negative"
    )
    assert "a.jpg" not in [item.name for item in source.items]
    assert [mend.image for mend in source.mended] == ["a.jpg"]


@pytest.mark.parametrize(("child", "labelled"), [("smoke", (False, True)), ("fire", (True, True))])
def test_roboflows_parent_category_is_not_a_labelled_class(child, labelled, tmp_path):
    categories = [{"id": 0, "name": "fire", "supercategory": "none"}]
    categories += [
        {"id": at, "name": name, "supercategory": "fire"} for at, name in ((1, "smoke"), (2, child))
    ]
    assert (
        read_one({"c.json": coco_with(coco([SMOKE]), categories=categories)}, tmp_path).labelled == labelled
    )


@pytest.mark.parametrize(
    "files",
    [{"annotations.xml": cvat(extra='subset="Validation"')}, {"pit.ndjson": ndjson(split="val")}],
    ids=["cvat", "ndjson"],
)
def test_a_stated_split_is_kept_and_tells_namesakes_apart(files, tmp_path):
    folder = write(tmp_path / "set", files | {"images/train/a.jpg": IMAGE, "images/val/a.jpg": IMAGE})
    assert [(item.name, item.given_split) for item in read(folder).items] == [("images/val/a.jpg", "val")]


SIDES = st.floats(1, 500)


@given(SIDES, SIDES, st.floats(-360, 360))
def test_a_rotated_shapes_box_is_that_of_its_outline(across, down, degrees):
    turn = complex(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))

    def around(points):
        return enclosing_box([at for point in points for at in ((point * turn).real, (point * turn).imag)])

    corners = [complex(x, y) for x in (0, across) for y in (0, down)]
    assert rotated_box((0, 0, across, down), degrees, (0, 0)) == pytest.approx(around(corners), abs=1e-6)
    rim = [complex(across * math.cos(step / 100), down * math.sin(step / 100)) for step in range(629)]
    assert ellipse_box(0, 0, across, down, degrees) == pytest.approx(around(rim), abs=0.05)


FIELD_FIRE = [("fire", 40, 60, 120, 180)]
FIELD_CASES = dict.fromkeys(
    [
        "cvat-images-xml",
        "labelme-json",
        "ndjson",
        "roboflow-annotations-txt",
        "labelme-half-converted",
        "ls-hash-prefix",
    ],
    (FIELD_FIRE, False),
) | {
    "ls-coco-exif": ([("fire", 20, 30, 90, 130)], False),
    "cvat-rotated-coco": ([("fire", 115, 30, 205, 210)], False),
    "coco-scores": (FIELD_FIRE, True),
    "yolo-conf-and-track": (FIELD_FIRE, True),
    "roboflow-root-category": ([("smoke", 40, 60, 120, 180)], False),
    "jpeg-no-end-marker": (FIELD_FIRE, False),
}


@pytest.mark.parametrize(("case", "expected"), FIELD_CASES.items(), ids=list(FIELD_CASES))
def test_the_public_field_cases(case, expected, shared_data):
    source = read(shared_data / "field-cases" / case / "data", unlabelled="negative")
    assert (boxes_of(source.items[0]), source.items[0].model_labelled, source.faults) == (*expected, [])
