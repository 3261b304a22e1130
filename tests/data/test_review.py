"""Drafts go out to a labelling tool, and come back as confirmed labels."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from minefire.core.detections import Detection
from minefire.core.errors import MinefireError
from minefire.data.frame_store import FrameStore
from minefire.data.prepare import load_dataset
from minefire.data.review.confirm import import_labels
from minefire.data.review.export import export_task, rank_drafts
from support.cli import minefire
from support.label_sets import (
    FIRE,
    FIRE_ROW,
    NAMES,
    ROWS,
    SMOKE,
    coco,
    cvat,
    cvat_box,
    jpeg,
    label_studio,
    labelme,
    region,
    voc,
    write,
    yolo,
)


def store_with(folder, scores, classes=("fire", "smoke")):
    """A draft of FIRE for each name. Names with one first letter share a scene."""
    with FrameStore(folder, classes) as store:
        for seed, (name, score) in enumerate(scores.items(), 500):
            detections = score and [Detection(classes[0], score, FIRE[1:])]
            store.add(name, jpeg(seed), name[0], detections, confirmed=False)
    return FrameStore.existing(folder)


def confirmed_boxes(store, name):
    if store.is_confirmed(name):
        return [(label, *map(round, box)) for label, _, box in store.read_labels(name)]
    return None


def test_a_draft_goes_out_and_comes_back_into_training(tmp_path):
    frames = store_with(
        tmp_path / "set/new", dict.fromkeys(["right", "missed", "lamp", "waiting"], 0.5)
    ).folder
    write(tmp_path / "set", yolo(range(10), "old/"))
    done = minefire("review", "export", frames, "--out", tmp_path / "task")
    assert done.returncode == 0 and "Wrote 4 of 4" in done.stdout

    tasks = json.loads((tmp_path / "task/tasks.json").read_text())
    for task in tasks:
        image, drafted = (
            tmp_path / "task" / task["data"]["image"].partition("?d=")[2],
            task["predictions"][0]["result"],
        )
        assert image.read_bytes() == (frames / "images" / image.name).read_bytes()
        results = {"right": [drafted], "missed": [[*drafted, region(SMOKE)]], "lamp": [[]], "waiting": []}
        task["annotations"] = [{"result": result} for result in results[image.stem]]
    tasks += json.loads(label_studio(image="stranger.jpg"))
    write(tmp_path, {"export.json": json.dumps(tasks)})
    done = minefire("review", "import", tmp_path / "export.json", frames, "--json")
    result = json.loads(done.stdout)
    assert (result["confirmed"], result["changed"], result["not_submitted"]) == (
        ["right"],
        ["lamp", "missed"],
        ["waiting"],
    )
    assert done.returncode == 1 and "'stranger.jpg'" in result["unmatched"][0]

    samples = {sample.path.stem: sample for sample in load_dataset(tmp_path / "set").samples}
    assert [name for name, sample in samples.items() if sample.model_labelled] == ["waiting"]
    assert samples["missed"].boxes.round().tolist() == [list(FIRE[1:]), list(SMOKE[1:])]
    assert samples["lamp"].is_negative and samples["right"].labelled == (True, True)


def test_each_scene_comes_before_a_second_of_any_and_the_least_confident_first(tmp_path):
    scores = {"a1": 0.9, "a2": 0.3, "a3": 0.35, "b1": 0.8, "c1": None, "d1": 0.2, "e1": 0.1}
    with store_with(tmp_path / "frames", scores) as store:
        store.write_labels("d1", [], confirmed=True)
        store.image("e1").unlink()
        assert rank_drafts(store) == ["a2", "b1", "c1", "a3", "a1"]
        assert export_task(store, tmp_path / "task", "cvat", 2) == (2, 5)
        assert sorted(image.stem for image in (tmp_path / "task/images").iterdir()) == ["a2", "b1"]
        for out, message in ((tmp_path / "task", "not empty"), (store.folder / "task", "outside it")):
            with pytest.raises(MinefireError, match=message):
                export_task(store, out, "cvat", 2)


@pytest.mark.parametrize("tool", ["cvat", "label-studio"])
def test_a_task_that_nobody_worked_on_confirms_nothing(tool, tmp_path):
    odd = '<fire & "flame">'
    with store_with(tmp_path / "frames", {"a": 0.5, "巷道": None}, (odd, "smoke")) as store:
        export_task(store, tmp_path / "task", tool, 9)
        (xml,) = (tmp_path / "task").glob("*.xml")
        assert odd in {text for tag in ElementTree.parse(xml).iter() for text in tag.attrib.values()}
        result = import_labels(store, tmp_path / "task", {})
        assert result.not_submitted + result.not_shown_reviewed == ["a", "巷道"] and not result.has_faults
        result = import_labels(store, tmp_path / "task", {}, all_reviewed=True)
        assert result.confirmed == (["a", "巷道"] if tool == "cvat" else [])


EXPORTS = {
    "cvat": ({"annotations.xml": cvat()}, "changed", [FIRE, SMOKE]),
    "cvat untouched": (
        {"annotations.xml": cvat(cvat_box(FIRE, 'source="file"'))},
        "not_shown_reviewed",
        None,
    ),
    "cvat empty": ({"annotations.xml": cvat("")}, "not_shown_reviewed", None),
    "cvat's yolo": ({"obj.names": "fire\nsmoke", "obj_train_data/a.txt": ROWS}, "changed", [FIRE, SMOKE]),
    "label studio's yolo": (
        {"classes.txt": "smoke\nfire", "labels/0a1b2c3d__a.txt": FIRE_ROW, "images/0a1b2c3d__a.jpg": jpeg()},
        "changed",
        [("smoke", *FIRE[1:])],
    ),
    "label studio's coco": (
        {"result.json": coco(file_name="images/0a1b2c3d__a.jpg")},
        "changed",
        [FIRE, SMOKE],
    ),
    "rounded voc": ({"Annotations/a.xml": voc([("fire", 19, 9, 78.5, 49)])}, "not_shown_reviewed", None),
    "labelme": ({"a.json": labelme()}, "changed", [FIRE, SMOKE]),
    "labelme empty": ({"a.json": labelme(shapes=[])}, "changed", []),
    "another model's": ({"results.json": coco(score=0.7)}, "not_shown_reviewed", None),
    "a point": ({"a.json": labelme(("fire", "point", [[5, 5]]))}, "unusable", None),
}


@pytest.mark.parametrize(("files", "outcome", "boxes"), EXPORTS.values(), ids=EXPORTS)
def test_only_what_a_person_checked_is_confirmed(files, outcome, boxes, tmp_path):
    archive = shutil.make_archive(tmp_path / "export", "zip", write(tmp_path / "export", files))
    with store_with(tmp_path / "frames", {"a": 0.5}) as store:
        result = import_labels(store, tmp_path / archive, {})
        assert [key for key, names in vars(result).items() if names] == ["format", outcome]
        assert confirmed_boxes(store, "a") == boxes and store.has_draft("a") == (boxes is None)


def test_confirmed_labels_are_replaced_only_when_asked(tmp_path):
    export = write(tmp_path / "export", {"a.json": labelme()})
    with store_with(tmp_path / "frames", {"a": 0.5}) as store:
        write(store.folder, {"labels/a.txt": FIRE_ROW})
        assert "--replace" in import_labels(store, export, {}).describe() and confirmed_boxes(store, "a") == [
            FIRE
        ]
        assert import_labels(store, export, {}, replace=True).changed == ["a"]
        assert import_labels(store, export, {}).already_confirmed == ["a"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"a.json": labelme(), "b.json": labelme(("haze", "rectangle", [[1, 1], [9, 9]]))},
            "--map haze=CLASS$",
        ),
        ({"c.xml": cvat(name="c.jpg")}, "labels no frame.*'c.jpg'"),
        ({"notes.md": ""}, "holds no labels"),
    ],
)
def test_a_wrong_export_changes_nothing(files, message, tmp_path):
    with (
        store_with(tmp_path / "frames", {"a": 0.5, "b": 0.5}) as store,
        pytest.raises(MinefireError, match=message),
    ):
        import_labels(store, write(tmp_path / "export", files), {})
    assert not (tmp_path / "frames/labels").exists()


def test_frames_stored_without_scores_are_exported_and_left_as_they_are(tmp_path):
    table = "image,scene,split,false_alarm\nimages/a.jpg,belt,,\n"
    files = {
        "data.yaml": NAMES,
        "scenes.csv": table,
        "images/a.jpg": jpeg(),
        "model-labelled/a.txt": FIRE_ROW,
    }
    with FrameStore.existing(write(tmp_path / "frames", files)) as store:
        assert export_task(store, tmp_path / "task", "label-studio", 9) == (1, 1)
    assert (tmp_path / "frames/scenes.csv").read_text() == table
    with pytest.raises(MinefireError, match="not a folder that"):
        FrameStore.existing(tmp_path / "task")
