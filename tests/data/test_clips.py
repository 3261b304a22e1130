import numpy as np
import pytest

from minefire.core.errors import MinefireError
from minefire.data.clips import load_clips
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
