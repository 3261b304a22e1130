"""Scenes, leaks and splits that stick."""

import shutil
from collections import Counter

import cv2
import numpy as np
import pytest

from minefire.core.errors import MinefireError
from minefire.core.images import encode_jpeg
from minefire.data import perceptual_hash as hashing
from minefire.data.assemble import read_sources
from minefire.data.perceptual_hash import group_near_duplicates, perceptual_hash
from minefire.data.prepare import load_dataset, prepare, settings_for
from minefire.data.splitting.naming import video_of
from support.label_sets import FIRE_ROW, NAMES, ROWS, SMOKE_ROW, jpeg, split_yolo, view, voc, write, yolo


def frame(name, pixels, folder="", quality=90):
    return {f"{folder}images/{name}.jpg": encode_jpeg(pixels, quality), f"{folder}labels/{name}.txt": ROWS}


def blend(first, second):
    return cv2.addWeighted(first, 0.5, second, 0.5, 0)


# The two ends are not near-duplicates of each other, and the bridge is one of both.
ONE_END, OTHER_END = blend(view(900), view(901)), blend(view(900), view(902))
BRIDGE = blend(ONE_END, OTHER_END)


def splits_of(source, state=None):
    prepared = prepare(settings_for(source), source, state)
    assert prepared.problems == []
    return {sample.path.stem: sample.split for sample in prepared.dataset.samples}


def scene_sizes(source):
    samples = prepare(settings_for(source), source, None).dataset.samples
    return sorted(Counter(sample.scene for sample in samples).values(), reverse=True)


COPIES = {
    "re-encoded": lambda image: image,
    "mirrored": lambda image: image[:, ::-1],
    "upside down": lambda image: image[::-1],
    "stretched": lambda image: cv2.resize(image, (416, 416)),
    "darker": lambda image: image // 3,
    "between bars": lambda image: np.pad(image, ((48, 48), (0, 0), (0, 0))),
    "faded, bars and all": lambda image: np.pad(image, ((0, 0), (60, 60), (0, 0))) // 4 * 3 + 45,
    "with a flame": lambda image: cv2.circle(image, (60, 50), 14, (0, 160, 255), cv2.FILLED),
}


@pytest.mark.parametrize("change", COPIES.values(), ids=COPIES)
def test_a_copy_joins_its_originals_scene(change, tmp_path):
    source = write(tmp_path / "set", yolo(range(5)) | frame("copy", change(view(0)), quality=40))
    assert scene_sizes(source) == [2, 1, 1, 1, 1]


def test_bars_and_frame_numbers_do_not_join_unrelated_images(tmp_path):
    files = {"data.yaml": NAMES}
    for seed in range(20):
        files |= frame(f"img_{seed:04d}", np.pad(view(seed), ((50, 50), (0, 0), (0, 0)), constant_values=255))
    assert scene_sizes(write(tmp_path / "set", files)) == [1] * 20


def test_numbered_frames_follow_a_moving_camera(tmp_path):
    wall = cv2.resize(np.random.default_rng(0).integers(0, 160, (3, 8, 3), np.uint8), (400, 100))
    wall += np.hstack([view(1, 90), view(2, 90)])
    files = {"data.yaml": NAMES} | frame("img_9", view(3))
    for number, left in enumerate([0, 0, 1, 1, 2, 14, 26, 38]):
        files |= frame(f"img_{number}", wall[:, left : left + 200])
    assert scene_sizes(write(tmp_path / "set", files)) == [8, 1]


@pytest.mark.parametrize(
    ("name", "video"),
    [
        ("pit_mp4-12", "pit_mp4"),
        ("pit.avi_000012", "pit.avi"),
        ("belt-2_frame_0012", "belt-2"),
        ("video3_0012", "video3"),
        ("img_0001", None),
        ("frame_0001", None),
        ("fire_frame_0001", None),
    ],
)
def test_video_names(name, video):
    assert video_of(name) == video


def test_names_and_the_scene_table_join_what_looks_different(tmp_path):
    files = yolo(range(3)) | {"scenes.csv": "Scene;Image\r\nbelt;images\\0x.jpg\r\nbelt;1x.jpg\r\n"}
    for seed in range(10, 13):
        files |= frame(f"pit_mp4-{seed}_jpg.rf.{seed}a", view(seed))
    assert scene_sizes(write(tmp_path / "set", files)) == [3, 2, 1]


def test_the_scene_table_marks_false_alarms(tmp_path):
    table = "image,scene,False Alarm\n0x.jpg,a,TRUE\n1x.jpg,b,no\n2x.jpg,c\n"
    folder = write(tmp_path / "set", yolo(range(3)) | {"scenes.csv": table})
    samples = prepare(settings_for(folder), folder, None).dataset.samples
    assert [sample.false_alarm for sample in samples] == [True, False, False]


@pytest.mark.parametrize(("column", "value"), [("false_alarm", "perhaps"), ("split", "tset")])
def test_a_mistyped_value_in_the_scene_table_is_an_error(column, value, tmp_path):
    table = f"image,scene,{column}\n1x.jpg,belt,{value}\n"
    folder = write(tmp_path / "set", yolo(range(3)) | {"scenes.csv": table})
    with pytest.raises(MinefireError, match=rf"scenes.csv: `{column}` of '1x.jpg' must be"):
        splits_of(folder)


@pytest.mark.parametrize(("others", "sizes"), [(0, [2]), (3, [1] * 5)])
def test_roboflow_namesakes_are_one_scene_only_in_an_augmented_split(others, sizes, tmp_path):
    files = {"data.yaml": NAMES} | frame("a_jpg.rf.1", view(0)) | frame("a_jpg.rf.2", np.rot90(view(0)))
    for seed in range(1, others + 1):
        files |= frame(f"{seed}b_jpg.rf.3", view(seed))
    assert scene_sizes(write(tmp_path / "set", files)) == sizes


def test_adding_to_known_groups_equals_starting_afresh():
    hashes, thresholds = map(
        np.array, zip(*(perceptual_hash(view(seed % 290)) for seed in range(600)), strict=True)
    )
    for groups in (
        group_near_duplicates(hashes, thresholds),
        group_near_duplicates(hashes, thresholds, np.arange(100)),
    ):
        assert len(set(groups)) == 290 and (groups[290:] == groups[:310]).all()


def test_removing_the_image_that_joined_two_scenes_parts_them(tmp_path):
    source = write(
        tmp_path / "set",
        {"data.yaml": NAMES} | frame("one", ONE_END) | frame("other", OTHER_END) | frame("both", BRIDGE),
    )
    assert scene_sizes(source) == [3]
    for file in list(source.rglob("both.*")):
        file.unlink()
    assert scene_sizes(source) == [1, 1]


def test_each_stratum_is_split_seven_two_one(tmp_path):
    strata = [(FIRE_ROW, 255), (SMOKE_ROW, 255), (FIRE_ROW, 70), ("", 255)]
    for number, (rows, top) in enumerate(strata):
        write(tmp_path / "set", yolo(range(100 * number, 100 * number + 20), rows=rows, top=top))
    splits = splits_of(tmp_path / "set")
    for number in range(len(strata)):
        counts = Counter(splits[f"{seed}x"] for seed in range(100 * number, 100 * number + 20))
        assert counts == pytest.approx({"train": 14, "val": 4, "test": 2}, abs=1)


def test_three_scenes_fill_three_splits_and_one_cannot(tmp_path):
    assert sorted(splits_of(write(tmp_path / "three", yolo(range(3)))).values()) == ["test", "train", "val"]
    with pytest.raises(MinefireError, match="Too few scenes"):
        load_dataset(write(tmp_path / "one", yolo([0]) | frame("copy", view(0))))


LISTED = yolo(range(3))
OWN_SPLITS = {
    "folders": yolo([0], "train/") | yolo([1], "valid/") | yolo([2], "test/"),
    "stale yaml": yolo([0], "a/")
    | yolo([1], "b/")
    | yolo([2], "c/")
    | {"data.yaml": NAMES + "train: ../a/images\nval: C:\\set\\b\\images\ntest: [old/c/images]"},
    "darknet lists": LISTED
    | {"train.txt": "data/images/0x.jpg\n", "valid.txt": "/old/images/1x.jpg", "test.txt": "./images/2x.jpg"},
    "image sets": {f"JPEGImages/{seed}x.jpg": jpeg(seed) for seed in range(3)}
    | {f"Annotations/{seed}x.xml": voc() for seed in range(3)}
    | {
        f"ImageSets/Main/{n}.txt": ids for n, ids in {"trainval": "0x\n1x", "val": "1x", "test": "2x"}.items()
    },
}


@pytest.mark.parametrize("files", OWN_SPLITS.values(), ids=OWN_SPLITS)
def test_a_clean_split_is_kept(files, tmp_path):
    prepared = prepare(settings_for(write(tmp_path / "set", files)), tmp_path, None)
    assert {s.path.stem: s.split for s in prepared.dataset.samples} == {
        "0x": "train",
        "1x": "val",
        "2x": "test",
    }
    assert prepared.findings.notes == []


@pytest.mark.parametrize(
    ("files", "counts"),
    [
        (split_yolo(test=0), {"train": 18, "val": 6, "test": 2}),
        (split_yolo(val=0), {"train": 16, "val": 4, "test": 4}),
        (yolo(range(10), "test/"), {"train": 7, "val": 2, "test": 1}),
        (
            yolo(range(10)) | {"data.yaml": NAMES + "train: images\nval: images"},
            {"train": 7, "val": 2, "test": 1},
        ),
    ],
)
def test_missing_splits_are_made(files, counts, tmp_path):
    source = write(tmp_path / "set", files)
    first = splits_of(source, tmp_path / "state")
    assert Counter(first.values()) == counts
    assert splits_of(source, tmp_path / "state") == first


def test_a_small_leak_costs_only_the_train_copy(tmp_path):
    source = write(tmp_path / "set", split_yolo() | frame("copy", view(200)[:, ::-1], "train/"))
    for _ in range(2):
        prepared = prepare(settings_for(source), source, tmp_path / "state")
        assert Counter(s.split for s in prepared.dataset.samples) == {"train": 20, "val": 6, "test": 4}
        ((image, copy),) = prepared.findings.leaks
        assert (image.name, copy.name) == ("test/images/200x.jpg", "train/images/copy.jpg")


def test_val_and_test_stay_whole_when_only_train_ties_them(tmp_path):
    ends = frame("one", ONE_END, "val/") | frame("other", OTHER_END, "test/")
    splits = splits_of(write(tmp_path / "set", split_yolo(val=12) | ends | frame("bridge", BRIDGE, "train/")))
    assert (splits["one"], splits["other"], "bridge" in splits) == ("val", "test", False)


def test_a_large_leak_is_split_again(tmp_path):
    files = yolo(range(20), "train/")
    for seed in range(8):
        files |= frame(f"copy{seed}x", view(seed), "val/", 50)
    source = write(tmp_path / "set", files)
    splits = splits_of(source)
    assert len(splits) == 28 and all(splits[f"copy{seed}x"] == splits[f"{seed}x"] for seed in range(8))
    assert "splitting it again" in prepare(settings_for(source), source, None).findings.notes[1]


def test_new_data_never_moves_an_old_scene(tmp_path):
    source, state = write(tmp_path / "set", yolo(range(20))), tmp_path / "state"
    before = splits_of(source, state)
    held_out = next(name for name, split in before.items() if split == "test")
    write(source, yolo(range(20, 50)) | frame("copy", view(int(held_out[:-1])), quality=50))
    after = splits_of(shutil.move(source, tmp_path / "renamed"), state)
    assert after.items() >= before.items() and after["copy"] == "test"
    assert Counter(after.values()) == pytest.approx({"train": 36, "val": 10, "test": 5}, abs=1)


def test_a_bridge_is_left_out_and_blocks_nothing_else(tmp_path):
    files = split_yolo() | frame("one", ONE_END, "train/") | frame("other", OTHER_END, "test/")
    source, state = write(tmp_path / "set", files), tmp_path / "state"
    before = splits_of(source, state)
    assert splits_of(write(source, frame("bridge", BRIDGE)), state) == before
    assert splits_of(write(source, frame("later", ONE_END, quality=50)), state) == before | {"later": "train"}


def test_a_new_held_out_copy_of_a_trained_image_goes_to_train(tmp_path):
    source, state = write(tmp_path / "set", split_yolo()), tmp_path / "state"
    before = splits_of(source, state)
    assert splits_of(write(source, frame("copy", view(0), "test/", 50)), state) == before | {"copy": "train"}


def test_drafts_are_never_held_out(tmp_path):
    files = split_yolo() | {"val/labels/100x.txt": ROWS.replace("\n", " 0.8\n")}
    for seed in (200, *range(300, 310)):
        files |= {f"images/draft{seed}x.jpg": jpeg(seed), f"model-labelled/draft{seed}x.txt": FIRE_ROW}
    drafts = [s for s in load_dataset(write(tmp_path / "set", files)).samples if s.model_labelled]
    assert [(s.split, s.labelled) for s in drafts] == [("train", (True, False))] * 10


def test_a_left_out_copy_stays_out_on_every_run(tmp_path):
    source = write(tmp_path / "set", split_yolo() | frame("copy", view(100), "train/"))
    first = splits_of(source, tmp_path / "state")
    assert "copy" not in first and splits_of(source, tmp_path / "state") == first


@pytest.mark.parametrize(
    "others", [yolo(range(20)), split_yolo(val=0), split_yolo()], ids=["none", "no val", "all"]
)
def test_false_alarms_are_learnt_from(others, tmp_path):
    rows = "".join(f"{seed}x.jpg,event{seed},yes\n" for seed in range(300, 310))
    files = (
        others | yolo(range(300, 310), "new/", "") | {"new/scenes.csv": "image,scene,false_alarm\n" + rows}
    )
    splits = splits_of(write(tmp_path / "set", files))
    assert [splits[f"{seed}x"] for seed in range(300, 310)] == ["train"] * 10


def listed(seeds):
    return "".join(f"{seed}x.jpg\n" for seed in seeds)


@pytest.mark.parametrize(
    ("lists", "held_out", "ignored"),
    [
        ({"test.txt": "\n".join(f"{seed}x" for seed in range(8))}, range(100, 106), "test.txt"),
        ({"train.txt": listed(range(20)), "test.txt": listed(range(18))}, range(100, 106), "test.txt"),
        ({"train.txt": listed([*range(20), 100])}, range(100, 106), "train.txt"),
        (
            {"train.txt": listed(range(17)), "test.txt": listed(range(17, 20))},
            [17, 18, 19, *range(100, 106)],
            None,
        ),
    ],
)
def test_a_stray_list_does_not_overrule_the_folders(lists, held_out, ignored, tmp_path):
    folder = write(tmp_path / "set", split_yolo(test=0) | lists)
    (source,) = read_sources(settings_for(folder), folder)
    assert {item.name.split("/")[-1] for item in source.items if item.given_split != "train"} == {
        f"{seed}x.jpg" for seed in held_out
    }
    assert [note.partition(":")[0] for note in source.notes] == [f"Ignored {ignored}"] * bool(ignored)


@pytest.mark.parametrize("row", ["images/3x,c,test", "3X.JPG,c,test", "images/3x.jpg,,test"])
def test_a_row_of_the_scene_table_finds_its_image(row, tmp_path):
    table = f"image,scene,split\n0x.jpg,a,train\n1x.jpg,b,val\n2x.jpg,c,test\ngone.jpg,d,val\n{row}"
    folder = write(tmp_path / "set", yolo(range(4)) | {"scenes.csv": table})
    (source,) = read_sources(settings_for(folder), folder)
    assert source.items[3].given_split == "test" and "'gone.jpg'" in source.notes[0]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("images/1y.jpg,b,test", "holds out 'images/1y.jpg'.*no row for images/1x.jpg"),
        ("0x,a,test", "disagree"),
    ],
)
def test_a_row_of_the_scene_table_in_doubt_is_an_error(row, message, tmp_path):
    table = f"image,scene,split\n0x.jpg,a,train\n{row}"
    with pytest.raises(MinefireError, match=message):
        splits_of(write(tmp_path / "set", yolo(range(2)) | {"scenes.csv": table}))


def test_a_numbered_video_holds_together_over_a_cut_and_a_return(tmp_path):
    glow = np.array([0, 90, 200]) * view(1)[..., :1].astype(float) / 255
    shots = {0: glow.astype(np.uint8), 3: np.roll(glow, (25, 75), (0, 1)).astype(np.uint8), 20: view(5)}
    shots |= {60: cv2.addWeighted(view(5), 0.42, view(6), 0.58, 0), 80: view(7)}
    files = {"data.yaml": NAMES}
    for first, pixels in shots.items():
        for step in range(3):
            files |= frame(f"img_{first + step}", pixels, quality=90 - step)
    assert scene_sizes(write(tmp_path / "set", files)) == [6, 6, 3]


def test_grouping_joins_rarely_and_skips_what_is_one_scene(monkeypatch):
    calls = Counter()
    for name in ("join", "similarity"):
        function = getattr(hashing, name)
        monkeypatch.setattr(hashing, name, lambda *a, f=function, n=name: calls.update([n]) or f(*a))
    random = np.random.default_rng(0)
    scenes = random.permutation(np.arange(4096) // 2)
    hashes = (random.choice([-1, 1], (2048, 4, 64)) / 16).astype(np.float32)
    groups = group_near_duplicates(hashes[scenes], np.full(4096, 0.6))
    assert len(set(groups)) == len(set(zip(groups, scenes, strict=True))) == 2048 and calls["join"] == 1
    every_tile = calls.pop("similarity")
    assert set(group_near_duplicates(hashes[scenes * 0], np.full(4096, 0.6))) == {0}
    assert calls["similarity"] < every_tile / 3


def test_the_public_sets(shared_data):
    bench = load_dataset(shared_data / "fire-bench")
    assert (len(bench.split("val")), len(bench.split("test"))) == (228, 423)
    thermal = load_dataset(shared_data / "as-published/thermal-voc")
    assert (len(thermal.samples), sum(len(sample.boxes) for sample in thermal.samples)) == (51, 146)
    settings = settings_for(shared_data / "as-published/cctv-yolo", class_map={"default": "drop"})
    cctv = prepare(settings, shared_data, None)
    assert len(cctv.dataset.samples) == 979 and len(cctv.findings.leaks) >= 72
    scenes = {sample.path.name.partition(".rf.")[2][:8]: sample.scene for sample in cctv.dataset.samples}
    named = {s.path.name.partition("_jpg")[0]: s.scene for s in cctv.dataset.samples}
    assert scenes["52a178bb"] == named["newsmoke1_mp4-24"]  # A faded img_971, and the video of its original
    assert named["img_445"] == named["img_446"] == named["img_506"]  # One news video
    assert len(set(scenes.values())) > 30
    assert Counter(int(c) for sample in cctv.dataset.samples for c in sample.class_ids) == {0: 384, 1: 533}
