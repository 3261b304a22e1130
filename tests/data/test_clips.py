from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from minefire.core.errors import MinefireError
from minefire.data.clips import Clip, load_clips
from minefire.data.settings import SplitShares
from minefire.data.splitting.clips import split_clips
from minefire.data.splitting.splits import SplitRecord
from minefire.runtime.recording import write_video


def add_clips(folder, *names):
    """Each lasts 3 s, and no two have the same content."""
    for name in names:
        frame = np.random.default_rng(list(name.encode())).integers(256, size=(16, 16, 3), dtype=np.uint8)
        write_video(folder / name, ((seconds, frame) for seconds in range(4)))
    return folder


def described(folder):
    return {clip.path.name: (clip.kind, clip.scene, clip.onset_s, clip.split) for clip in load_clips(folder)}


def test_folders_give_kind_and_split(tmp_path, caplog):
    add_clips(tmp_path, "fire/test/a.mp4", "train/Smoke/b.MP4", "auto/calm/c.mp4", "unsorted/d.mp4")
    (tmp_path / "fire/notes.txt").touch()
    assert described(tmp_path) == {
        "a.mp4": ("fire", "fire/test/a.mp4", 0, "val"),
        "b.MP4": ("smoke", "train/Smoke/b.MP4", 0, "train"),
        "c.mp4": ("calm", "auto/calm/c.mp4", 0, None),
    }
    assert "fire/notes.txt, unsorted/d.mp4" in caplog.text


@pytest.mark.parametrize(
    "table",
    [
        "clip,onset_s,scene,split\nfire/a.mp4,1.5,Belt 3,test\n",
        "\ufeffMy clips;;\r\n\r\nScene;Onset s;Clip;Split\r\n belt  3;1,5;.\\Fire\\A.mp4;Test\r\n;;\r\n",
        "clip\tnote\tonset_s\tscene\tsplit\na.mp4\ta, b\t1.5 s\tbelt 3\ttest",
    ],
)
def test_the_table_gives_onset_scene_and_split(tmp_path, table):
    (add_clips(tmp_path, "fire/a.mp4") / "clips.csv").write_text(table)
    assert described(tmp_path) == {"a.mp4": ("fire", "belt 3", 1.5, "test")}


def test_a_table_in_the_parent_speaks_of_siblings_too(tmp_path, caplog):
    add_clips(tmp_path, "train/fire/a.mp4", "test/fire/a.mp4")
    rows = "train/fire/a.mp4,1,one\ntest/fire/a.mp4,2,two\ntrain/fire/gone.mp4,0,three"
    (tmp_path / "clips.csv").write_text(f"clip,onset_s,scene\n{rows}")
    assert described(tmp_path / "train") == {"a.mp4": ("fire", "one", 1, "train")}
    assert caplog.messages == [f"{tmp_path / 'clips.csv'}: no clip matches train/fire/gone.mp4"]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("clip,onset_s\nfire/a.mp4,0:02", "'0:02'. Write seconds"),
        ("clip;onset_s\nfire/a.mp4;1,500", "'1,500'. Write seconds"),
        ("clip,onset_s\nfire/a.mp4,20", "ends before its onset_s"),
        ("clip,onset_s\nfire/a.mp4,1\nfire/a.mp4,2", "two rows that disagree"),
        ("clip,onset_s\na.mp4,1", "could be calm/a.mp4 or fire/a.mp4"),
        ("clip,split\nfire/a.mp4,later", "must be train, val, test, auto or empty"),
        ("clip,start\nfire/a.mp4,1", "none of the columns"),
        ("file,onset_s\nfire/a.mp4,1", "must name the column `clip`"),
    ],
)
def test_a_doubtful_row_is_named(tmp_path, table, words):
    (add_clips(tmp_path, "fire/a.mp4", "calm/a.mp4") / "clips.csv").write_text(table)
    with pytest.raises(MinefireError, match=words):
        load_clips(tmp_path)


def test_an_unreadable_video_is_named(tmp_path):
    (add_clips(tmp_path, "fire/a.mp4") / "fire/b.mp4").write_bytes(b"cut short")
    with pytest.raises(MinefireError, match=r"b\.mp4"):
        load_clips(tmp_path)


def automatic(scenes, kind="fire"):
    return {
        f"{kind} {n} {take}": Clip(Path(f"{n}-{take}.mp4"), kind, f"{kind} {n}", split=None)
        for n in scenes
        for take in "ab"
    }


def test_scenes_are_split_whole_by_kind_and_for_good():
    record = SplitRecord()
    first = split_clips(automatic(range(10)) | automatic(range(10), "calm"), SplitShares(), record)
    for kind in ("fire", "calm"):
        assert Counter(c.split for c in first.values() if c.kind == kind) == {
            "train": 14,
            "val": 4,
            "test": 2,
        }
    assert len({(clip.scene, clip.split) for clip in first.values()}) == 20

    renamed = {key: replace(clip, scene=f"now {clip.scene}") for key, clip in automatic(range(5, 30)).items()}
    later = split_clips(renamed, SplitShares(train=0.1, val=0.1, test=0.8), record)
    assert all(later[key].split == first[key].split for key in first.keys() & later.keys())


def test_a_scene_follows_its_declared_clip_and_cannot_be_in_two_splits():
    clips = automatic([0])
    clips["fire 0 a"] = replace(clips["fire 0 a"], split="test")
    assert {clip.split for clip in split_clips(clips, SplitShares(), SplitRecord()).values()} == {"test"}
    clips["fire 0 b"] = replace(clips["fire 0 b"], split="train")
    with pytest.raises(MinefireError, match=r"0-a\.mp4 is in test and 0-b\.mp4 is in train"):
        split_clips(clips, SplitShares(), SplitRecord())
