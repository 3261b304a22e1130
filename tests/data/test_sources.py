"""Zips, merged sources, partial labels and the stored data set."""

import json
import os
import shutil
import zipfile
from dataclasses import replace

import pytest

from minefire.core.errors import MinefireError
from minefire.core.settings import validated
from minefire.data.cache import cache_folder
from minefire.data.dataset import Dataset
from minefire.data.prepare import PreparedData, load_dataset, load_for_scoring, prepare
from minefire.data.reading.archive import unpack
from minefire.data.reading.classes import check_alarm_roles
from minefire.data.settings import DEFAULT_CLASSES, DataSettings
from support.label_sets import FIRE, FIRE_ROW, ROWS, SMOKE_ROW, jpeg, split_yolo, voc, write, yolo


def zipped(path, files):
    path.parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def test_a_zip_reads_like_its_folder(tmp_path):
    files = split_yolo()
    archive = zipped(
        tmp_path / "set.zip", {f"pit\\{name}".replace("/", "\\"): c for name, c in files.items()}
    )
    assert load_dataset(archive).digest == load_dataset(write(tmp_path / "set", files)).digest


@pytest.mark.parametrize(
    "name", ["../escaped.txt", "a/../../escaped.txt", "..\\escaped.txt", "C:\\escaped.txt"]
)
def test_a_zip_cannot_write_outside_its_folder(name, tmp_path):
    with pytest.raises(MinefireError, match="points outside"):
        unpack(zipped(tmp_path / "set.zip", {name: "x"}))
    assert not list(tmp_path.rglob("*escaped.txt"))


def test_zip_bombs_and_broken_zips_are_refused(tmp_path):
    with pytest.raises(MinefireError, match="over the limit of 100 times"):
        unpack(zipped(tmp_path / "bomb.zip", {"a.txt": bytes(70 << 20)}))
    with pytest.raises(MinefireError, match=r"cut\.zip: cannot unpack"):
        unpack(write(tmp_path, {"cut.zip": "PK"}) / "cut.zip")


def test_sources_merge_by_class_name_and_say_what_they_label(tmp_path):
    write(tmp_path / "main", split_yolo())
    write(tmp_path / "swapped", yolo([300], rows=FIRE_ROW) | {"data.yaml": "names: [haze, Flame]"})
    write(tmp_path / "thermal", {"a.jpg": jpeg(301), "a.xml": voc([FIRE])})
    write(tmp_path / "partial", yolo([302]))
    write(tmp_path / "calm", {"a.jpg": jpeg(303)})
    (tmp_path / "empty").mkdir()
    sources = [
        "main",
        {"path": "swapped", "class_map": {"Haze": "smoke"}},
        "thermal",
        {"path": "partial", "labels_only": ["smoke"]},
        {"path": "calm", "negatives": True},
        "empty",
    ]
    prepared = prepare(DataSettings(sources=sources), tmp_path, None)
    assert prepared.problems == []
    assert {s.source: (s.class_ids.tolist(), s.labelled) for s in prepared.dataset.samples} == {
        "main": ([0, 1], (True, True)),
        "swapped": ([1], (True, True)),
        "thermal": ([0], (True, False)),
        "partial": ([1], (False, True)),
        "calm": ([], (True, True)),
    }


def test_a_box_in_a_source_of_negatives_is_a_fault(tmp_path):
    write(tmp_path / "calm", yolo([1]))
    prepared = prepare(DataSettings(sources=[{"path": "calm", "negatives": True}]), tmp_path, None)
    assert "declared as negatives" in prepared.problems[0]


def test_a_set_with_one_class_trains_that_class(tmp_path):
    dataset = load_dataset(write(tmp_path / "set", yolo(range(10), rows=SMOKE_ROW)))
    assert dataset.classes == ("smoke",)
    assert {(*sample.class_ids, *sample.labelled) for sample in dataset.samples} == {(0, True)}


def test_bad_files_are_set_aside_until_there_are_too_many(tmp_path, caplog):
    source = write(tmp_path / "set", split_yolo() | {"train/labels/3x.txt": "0 0.5"})
    assert len(load_dataset(source).samples) == 29
    assert "train/labels/3x.txt, line 1" in caplog.text
    write(source, {"train/images/4x.jpg": "not an image"})
    with pytest.raises(MinefireError, match=r"(?s)6.7% of it is unusable.*max_bad_share") as refusal:
        load_dataset(source)
    assert "--max-bad-share 0.07" in str(refusal.value)
    assert len(load_dataset(source, max_bad_share=0.07).samples) == 28


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"sources": [{"path": "a", "class_map": {0: "smok"}}]}, "'smok' is not one of"),
        ({"sources": [{"path": "a", "negative": True}]}, "negative: unknown key"),
        ({"sources": ["a", "a/"]}, "listed twice"),
        ({"classes": ["fire", "Fire"]}, "name of its own"),
        ({"split": {"train": 0.9}}, "add up to 1"),
    ],
)
def test_bad_settings(section, message):
    with pytest.raises(MinefireError, match=message):
        validated(DataSettings, section, "params.yaml")


def test_the_digest_follows_content_and_not_names(tmp_path):
    source = write(tmp_path / "set", split_yolo())
    dataset = load_dataset(source)
    assert load_dataset(shutil.copytree(source, tmp_path / "copy")).digest == dataset.digest
    moved = replace(dataset, samples=(replace(dataset.samples[0], split="val"), *dataset.samples[1:]))
    digests = {dataset.digest, moved.digest}
    for change in ({"train/labels/0x.txt": FIRE_ROW}, {"train/images/0x.jpg": jpeg(999)}):
        digests.add(load_dataset(write(source, change)).digest)
    assert len(digests) == 4


def test_saved_data_works_in_another_copy_of_the_workspace(tmp_path):
    write(tmp_path / "here/set", split_yolo())
    zipped(tmp_path / "here/more.zip", yolo([300]))
    prepared = prepare(DataSettings(sources=["set", "more.zip"]), tmp_path / "here", None)
    prepared.save(tmp_path / "here/outputs/data")
    shutil.move(tmp_path / "here", tmp_path / "there")
    shutil.rmtree(tmp_path / "cache")
    loaded = PreparedData.load(tmp_path / "there/outputs/data")
    assert (loaded.dataset.digest, loaded.findings) == (prepared.dataset.digest, prepared.findings)
    assert all(sample.path.is_file() for sample in loaded.dataset.samples)


def test_a_newer_format_is_refused(tmp_path):
    write(tmp_path, {"dataset.json": json.dumps({"format_version": 2})})
    with pytest.raises(MinefireError, match="format 2 is newer"):
        Dataset.load(tmp_path / "dataset.json")


def test_a_damaged_cache_is_rebuilt(tmp_path):
    source = write(tmp_path / "set", split_yolo())
    digest = load_dataset(source).digest
    tables = list((tmp_path / "cache").rglob("*.npy"))
    for table in tables:
        table.write_bytes(table.read_bytes()[:-10])
    assert tables and load_dataset(source).digest == digest


def test_scoring_keeps_a_sets_own_split_or_takes_it_whole(tmp_path):
    split, whole = write(tmp_path / "split", split_yolo(test=0)), write(tmp_path / "whole", yolo(range(20)))
    write(whole, {"images/draft.jpg": jpeg(50), "model-labelled/draft.txt": ROWS})

    def scored(*arguments, **options):
        name, samples, _ = load_for_scoring(arguments[0], DEFAULT_CLASSES, *arguments[1:], **options)
        return name, len(samples)

    assert scored(split) == ("val", 6)
    assert scored(whole, "test", trained_on="another set") == ("all", 20)
    assert scored(whole, trained_on=load_dataset(whole).digest) == ("test", 2)
    with pytest.raises(MinefireError, match="no test split"):
        scored(split, "test")


def test_the_digest_follows_scenes_and_not_their_names(tmp_path):
    dataset = load_dataset(write(tmp_path / "set", split_yolo()))

    def digest(scene_of):
        return replace(dataset, samples=tuple(replace(s, scene=scene_of(s)) for s in dataset.samples)).digest

    assert (
        digest(lambda sample: f"renamed {sample.scene}")
        == dataset.digest
        != digest(lambda sample: sample.split)
    )


def test_the_cache_loses_only_what_has_long_been_unused(tmp_path):
    old, kept = (zipped(tmp_path / f"{count}.zip", yolo(range(count))) for count in (5, 6))
    load_dataset(kept)
    needed = set(cache_folder().glob("*/*"))
    load_dataset(old)
    for entry in cache_folder().glob("*/*"):
        os.utime(entry, (0, 0))
    load_dataset(kept)
    assert {
        entry for entry in cache_folder().glob("*/*") if entry.suffix != ".lock" or entry in needed
    } == needed


def test_classes_choose_what_is_learnt(tmp_path):
    folder = write(tmp_path / "set", split_yolo())
    assert {(*s.class_ids, *s.labelled) for s in load_dataset(folder, ["smoke"]).samples} == {(0, True)}
    with pytest.raises(MinefireError, match=r"no box of person.*--classes fire,smoke$"):
        load_dataset(folder, ["fire", "smoke", "person"])
    with pytest.raises(MinefireError, match="'fire' is not one of blaze, smoke"):
        load_dataset(folder, ["blaze", "smoke"])


@pytest.mark.parametrize(
    ("alarming", "quiet", "message"),
    [
        (["sparks"], [], "--alarm-classes sparks,person. .* --quiet-classes person"),
        (["sparks"], ["person", "sparks"], "in both"),
        (["sparks"], ["persn"], "'persn' is not one of"),
        ([], ["Flame", "person", "sparks"], "never alarm"),
    ],
)
def test_each_other_class_is_declared_alarming_or_quiet(alarming, quiet, message):
    check_alarm_roles(["Flame", "person", "sparks"], ["sparks"], ["person"])
    with pytest.raises(MinefireError, match=message):
        check_alarm_roles(["Flame", "person", "sparks"], alarming, quiet)
