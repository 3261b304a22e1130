"""Each kind of label file gives the right boxes, or a refusal that names the cause."""

import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from minefire.core.errors import MinefireError
from minefire.data.convert import convert
from minefire.data.prepare import load_dataset, settings_for
from minefire.data.reading.formats.yolo import parse_rows
from minefire.data.reading.labels import ImageLabels, LabelError
from support.cli import minefire
from support.label_sets import (
    FIRE,
    FIRE_ROW,
    NAMES,
    ROWS,
    SMOKE,
    SMOKE_ROW,
    coco,
    jpeg,
    sideways_jpeg,
    voc,
    write,
)

IMAGE = jpeg()
SWAPPED = "1 0.25 0.3 0.3 0.4\n0 0.7 0.55 0.4 0.7\n"
STORED_SIDEWAYS = [("fire", 10, 120, 50, 180), ("smoke", 20, 20, 90, 100)]


def with_rows(rows, names=NAMES, image=IMAGE):
    return {"data.yaml": names, "images/a.jpg": image, "labels/a.txt": rows}


def with_xml(xml, image=IMAGE):
    return {"JPEGImages/a.jpg": image, "Annotations/a.xml": xml}


def with_json(document, image=IMAGE):
    return {"images/a.jpg": image, "annotations/all.json": document}


def enormous_png():
    saved = io.BytesIO()
    Image.new("1", (9000, 9000)).save(saved, "PNG")
    return saved.getvalue()


def boxes_in(file):
    document = json.loads(file.read_text())
    names = {category["id"]: category["name"] for category in document["categories"]}
    boxes = {image["id"]: [] for image in document["images"]}
    for each in document["annotations"]:
        x, y, width, height = each["bbox"]
        boxes[each["image_id"]].append(
            (names[each["category_id"]], *map(round, (x, y, x + width, y + height)))
        )
    return {image["file_name"]: boxes[image["id"]] for image in document["images"]}


def converted(source, tmp_path, **options):
    convert(settings_for(source, **options), tmp_path / "out.json")
    return boxes_in(tmp_path / "out.json")


READABLE = {
    "clean": with_rows(ROWS),
    "names by id, synonyms": with_rows(SWAPPED, "names: {0: Smoke, 1: Flame}"),
    "commas": with_rows(ROWS.replace(" ", ",")),
    "commas and spaces": with_rows(ROWS.replace(" ", ", ")),
    "decimal commas": with_rows(ROWS.replace(".", ",")),
    "semicolons and decimal commas": with_rows(ROWS.replace(".", ",").replace(" ", ";")),
    "quoted": with_rows(ROWS.replace("0.25", '"0.25"')),
    "savetxt": with_rows("0.0e+00 2.5e-01 3e-01 3e-01 4e-01\n1.000e+00 0.7 0.55 0.4 0.7"),
    "notepad": with_rows("\ufeff" + ROWS.replace("\n", "\r\n\r\n").replace(" ", "\t")),
    "comments": with_rows(f"# pit 3\n{ROWS}"),
    "confidences": with_rows(ROWS.replace("\n", " 0.91\n")),
    "class names in rows": with_rows(f"fire{FIRE_ROW[1:]}Smoke{SMOKE_ROW[1:]}"),
    "repeated row": with_rows(ROWS + FIRE_ROW),
    "polygon": with_rows("0 0.1 0.1 0.4 0.2 0.3 0.5 0.15 0.4\n" + SMOKE_ROW),
    "keypoints": with_rows(ROWS.replace("\n", " 0.9 0.9 2\n"), NAMES + "kpt_shape: [1, 3]"),
    "phone photo": with_rows(ROWS, image=sideways_jpeg()),
    "stale paths": with_rows(ROWS, NAMES + "path: C:\\Users\\pit\ntrain: images\ntest: ../test/images"),
    "unused class": with_rows(ROWS, "names: [fire, smoke, person]"),
    "labelimg": {"images/a.jpg": IMAGE, "labels/a.txt": SWAPPED, "labels/classes.txt": "smoke\r\nfire\r\n"},
    "darknet": {
        "obj.names": "smoke\nfire",
        "obj/a.jpg": IMAGE,
        "obj/a.txt": SWAPPED,
        "train.txt": "data/obj/a.jpg",
    },
    "roboflow darknet": {"train/_darknet.labels": "fire\nsmoke", "train/a.jpg": IMAGE, "train/a.txt": ROWS},
    "folders of any name": {"data.yaml": NAMES, "Bilder/a.jpg": IMAGE, "Rahmen/a.txt": ROWS},
    "upper case": {"data.yaml": NAMES, "Images/A.JPG": IMAGE, "ImageLabels/a.TXT": ROWS},
    "accents spelt two ways": {
        "data.yaml": NAMES,
        "images/巷道\u00e9.jpg": IMAGE,
        "labels/巷道e\u0301.txt": ROWS,
    },
    "dots in names": {"data.yaml": NAMES, "images/a.1.jpg": IMAGE, "labels/a.1.jpg.txt": ROWS},
    "clutter": with_rows(ROWS)
    | {"__MACOSX/images/a.jpg": "x", "images/._a.jpg": "x", "README.txt": "Fires", "notes.json": "{}"},
    "voc": with_xml(voc()),
    "voc fractions": with_xml(voc([("fire", 20.2, "10,2", 80.2, 50.2), SMOKE])),
    "voc renamed image": with_xml(voc(filename="IMG_0042.jpg")),
    "voc renamed labels": {"a.jpg": IMAGE, "0042.xml": voc()},
    "voc zero size": with_xml(voc(size=(0, 0))),
    "voc difficult": with_xml(voc(extra="<difficult>1</difficult>")),
    "voc parts": with_xml(voc(extra="<part><name>tip</name><bndbox><xmin>1</xmin></bndbox></part>")),
    "voc drawn backwards": with_xml(voc([("fire", 80, 50, 20, 10), SMOKE])),
    "voc utf-16": with_xml(voc().encode("utf-16")),
    "voc resized image": with_xml(
        voc([("fire", 40, 20, 160, 100), ("smoke", 200, 40, 360, 180)], (400, 200))
    ),
    "voc upright on a phone photo": with_xml(voc(), sideways_jpeg()),
    "voc sideways on a phone photo": with_xml(voc(STORED_SIDEWAYS, (100, 200)), sideways_jpeg()),
    "voc beside nameless yolo": with_xml(voc()) | {"labels/a.txt": ROWS},
    "coco": with_json(coco()),
    "coco roboflow": {"valid/a.jpg": IMAGE, "valid/_annotations.coco.json": coco()},
    "coco windows path": with_json(coco(file_name="D:\\pit\\images\\a.jpg")),
    "coco crowd": with_json(coco(iscrowd=1)),
    "coco ids as text": with_json(coco(image_id="7")),
    "coco sideways on a phone photo": with_json(coco(STORED_SIDEWAYS, (100, 200)), sideways_jpeg()),
}


@pytest.mark.parametrize("files", READABLE.values(), ids=READABLE)
def test_reads(files, tmp_path):
    source = write(tmp_path / "set", files)
    assert list(converted(source, tmp_path).values()) == [[FIRE, SMOKE]]
    assert sum(path.is_file() for path in source.rglob("*")) == len(files)


UNUSABLE = {
    "no class names": ({"images/a.jpg": IMAGE, "labels/a.txt": ROWS}, "a.txt, line 1.*class 0.*--map 0="),
    "class out of range": (with_rows(FIRE_ROW + "7" + SMOKE_ROW[1:]), "a.txt, line 2: class 7"),
    "negative class": (with_rows("-1" + FIRE_ROW[1:]), "a.txt, line 1: the class is -1"),
    "names disagree": (
        with_rows(ROWS) | {"labels/classes.txt": "smoke\nfire"},
        "classes.txt but .*data.yaml",
    ),
    "wrong nc": (with_rows(ROWS, NAMES + "nc: 3"), "data.yaml: `nc` is 3"),
    "broken yaml": (with_rows(ROWS, "names: [fire"), "data.yaml, line"),
    "pixels": (with_rows("0 50 30 60 40"), "a.txt, line 1: 60 looks like pixels"),
    "short row": (with_rows("0 0.5 0.5 0.2"), "a.txt, line 1: 4 values"),
    "empty field": (with_rows("0,0.5,,0.5,0.2,0.9"), "a.txt, line 1: .*not a number"),
    "nan": (with_rows("0 nan 0.5 0.2 0.2"), "a.txt, line 1: .*'nan'"),
    "no area": (with_rows("0 0.5 0.5 0 0.2"), "a.txt, line 1: .*no area"),
    "far outside": (with_rows("0 0.9 0.9 0.9 0.9"), "a.txt, line 1: .*far outside"),
    "utf-16": (with_rows(ROWS.encode("utf-16")), "a.txt: not UTF-8"),
    "huge labels": (with_rows(ROWS * 200_000), "a.txt: larger than the limit"),
    "cut-off image": (with_rows(ROWS, image=IMAGE[:-900]), "a.jpg: cannot read"),
    "empty image": (with_rows(ROWS, image=b""), "a.jpg: not a JPEG"),
    "enormous image": (with_rows(ROWS, image=enormous_png()), "a.jpg: more than the limit"),
    "heic": (with_rows(ROWS) | {"images/b.HEIC": "x"}, "b.HEIC: .*Convert"),
    "no label file": (with_rows(ROWS) | {"images/b.jpg": IMAGE}, "b.jpg: has no labels"),
    "no image": (with_rows(ROWS) | {"labels/b.txt": ROWS}, "b.txt: there is no JPEG"),
    "one stem": (with_rows(ROWS) | {"images/a.png": IMAGE}, "a.txt: it could label .*a.jpg or .*a.png"),
    "two label files": (with_rows(ROWS) | {"images/a.txt": FIRE_ROW}, "has other labels"),
    "another split's labels": (
        {"data.yaml": NAMES, "images/train/a.jpg": IMAGE, "labels/val/a.txt": ROWS},
        "a.txt: there is no JPEG",
    ),
    "no labels at all": (
        {"a.jpg": IMAGE, "a.json": '{"camera": 3}'},
        "no labels for a.jpg or any other image",
    ),
    "nothing": ({"README.md": ""}, "No usable images"),
    "voc typo": (with_xml(voc([("smkoe", 1, 2, 30, 40)])), "a.xml.*'smkoe'.*--map smkoe=smoke.*class_map"),
    "voc cut off": (with_xml(voc()[:-20]), "a.xml, line 1: not valid XML"),
    "voc entity": (
        with_xml('<!DOCTYPE a [<!ENTITY e "fire">]>' + voc([("&e;", 1, 2, 9, 9)])),
        "a.xml: .*entities",
    ),
    "voc other size": (with_xml(voc(size=(640, 640))), "a.xml: made for a 640×640 image"),
    "voc empty corner": (with_xml(voc([("fire", "", 2, 30, 40)])), "a.xml: <xmin> of object 1"),
    "coco cut off": (with_json(coco()[:-20]), "all.json, line 1: not valid JSON"),
    "coco nested": (with_json("[" * 200_000), "all.json: nested too deeply"),
    "coco unknown category": (with_json(coco(category_id=9)), "all.json: a.jpg: the category_id 9"),
    "coco unknown image": (with_json(coco(image_id=9)), "all.json: .*image_id 9"),
    "coco missing image": (with_json(coco(file_name="b.jpg")), "all.json: .*named 'b.jpg'"),
    "coco fractions": (with_json(coco(bbox=[0.1, 0.1, 0.3, 0.4])), "all.json: .*fractions"),
}


@pytest.mark.parametrize(("files", "message"), UNUSABLE.values(), ids=UNUSABLE)
def test_refuses(files, message, tmp_path):
    with pytest.raises(MinefireError, match=f"(?s){message}"):
        converted(write(tmp_path / "set", files), tmp_path)
    assert not (tmp_path / "out.json").exists()


def test_clips_a_slight_overrun_and_counts_it(tmp_path):
    source = write(tmp_path / "set", with_rows("0 0.9 0.5 0.26 0.4"))
    findings = convert(settings_for(source), tmp_path / "out.json")
    assert boxes_in(tmp_path / "out.json") == {"a.jpg": [("fire", 154, 30, 200, 70)]}
    assert findings.sources[0].mends == {"clipped a box to its image": 1}


def test_coco_polygon_becomes_a_box(tmp_path):
    document = coco([FIRE], bbox=[], segmentation=[[20, 10, 80, 20, 60, 50]])
    assert converted(write(tmp_path / "set", with_json(document)), tmp_path) == {"a.jpg": [FIRE]}


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": NAMES, "train/a.txt": FIRE_ROW, "val/a.txt": SMOKE_ROW},
        {"train/a.xml": voc([FIRE]), "val/a.xml": voc([SMOKE])},
        {"annotations/instances_train.json": coco([FIRE]), "annotations/instances_val.json": coco([SMOKE])},
    ],
)
def test_namesakes_in_two_splits_keep_their_own_labels(files, tmp_path):
    source = write(tmp_path / "set", files | {"train/a.jpg": IMAGE, "val/a.jpg": jpeg(1)})
    assert converted(source, tmp_path) == {"train/a.jpg": [FIRE], "val/a.jpg": [SMOKE]}


def test_path_may_be_a_yaml_a_json_or_one_split(tmp_path):
    files = {"data.yaml": NAMES, "val/images/a.jpg": IMAGE, "val/labels/a.txt": ROWS}
    source = write(tmp_path / "set", files | {"annotations/val.json": coco()})
    for path in ("data.yaml", "annotations/val.json", "val"):
        assert converted(source / path, tmp_path) == {"a.jpg": [FIRE, SMOKE]}


def test_a_broken_coco_file_never_turns_its_images_into_negatives(tmp_path):
    source = write(tmp_path / "set", with_json(coco()) | {"more/b.jpg": IMAGE, "more/b.json": "{"})
    with pytest.raises(MinefireError, match=r"b\.json, line 1"):
        load_dataset(source, unlabelled="negative")


def test_never_replaces_a_sources_own_file(tmp_path):
    source = write(tmp_path / "set", with_json(coco()))
    with pytest.raises(MinefireError, match="would replace"):
        convert(settings_for(source), source / "annotations/all.json")


def test_command_maps_ids_and_takes_unlabelled_images_as_negatives(tmp_path):
    source = write(tmp_path / "set", {"a.jpg": IMAGE, "a.txt": SWAPPED, "b.jpg": IMAGE})
    refused = minefire("data", "convert", source, tmp_path / "out.json")
    assert refused.returncode == 1
    assert "--map 1=CLASS --map 0=CLASS" in refused.stderr and "--unlabelled negative" in refused.stderr
    options = ("--map", "1=fire", "--map", "0=drop", "--unlabelled", "negative")
    assert minefire("data", "convert", source, tmp_path / "out.json", *options).returncode == 0
    assert boxes_in(tmp_path / "out.json") == {"a.jpg": [FIRE], "b.jpg": []}


@given(st.lists(st.floats(0.01, 0.99), min_size=4, max_size=4), st.sampled_from([" ", "\t", ",", ", ", ";"]))
def test_any_separator_gives_the_same_box(values, separator):
    labels = ImageLabels("a.txt")
    parse_rows(separator.join(["1", *map(repr, values)]), labels, lambda number, _: f"id {number}", False)
    ((name, (x1, y1, x2, y2), *_),) = labels.boxes
    assert name == "id 1"
    assert [(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1] == pytest.approx(values)


@given(st.text("01.,;e- \t\nnaif#", max_size=40))
def test_any_text_gives_a_row_for_each_line_or_names_the_line(text):
    labels = ImageLabels("a.txt")
    try:
        parse_rows(text, labels, lambda number, _: str(number), False)
    except LabelError as error:
        assert 1 <= error.line <= len(text.splitlines())
    else:
        assert len(labels.boxes) == sum(
            bool(line.partition("#")[0].strip(" \t,;")) for line in text.splitlines()
        )


def test_the_public_label_cases(shared_data, tmp_path):
    cases = shared_data / "label-cases"
    for name, expected in json.loads((cases / "expected.json").read_text()).items():
        if "refuse" in expected:
            with pytest.raises(MinefireError) as refusal:
                converted(cases / name, tmp_path)
            assert all(word in str(refusal.value) for word in expected["refuse"]), name
        else:
            found = converted(cases / name, tmp_path)
            assert found.keys() == expected["boxes"].keys(), name
            for image, boxes in expected["boxes"].items():
                assert found[image] == [pytest.approx(tuple(box), abs=1.5) for box in boxes], name
