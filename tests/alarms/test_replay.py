"""Recordings through a real bundle, as `edge replay` and the gate use them."""

import json

import numpy as np
import pytest

from minefire.core.errors import MinefireError
from minefire.data.demo.clips import demo_clip
from minefire.runtime.detector import Detector
from minefire.runtime.recording import write_video
from minefire.runtime.replay import replay
from minefire.video.reader import read_frames
from support.bundles import colour_bundle

GREY_RIBS = np.zeros((180, 320, 3), np.uint8) + (np.arange(320) // 16 % 2 * 30 + 30).astype(np.uint8)[:, None]


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return Detector.load(colour_bundle(tmp_path_factory.mktemp("bundle")), threads=1)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for kind in ("fire", "blinking"):
        write_video(folder / f"{kind}.mp4", (frame[:2] for frame in demo_clip(kind, 6, 5, 1, GREY_RIBS)))
    write_video(folder / "black.mp4", ((index / 5, GREY_RIBS * 0) for index in range(30)))
    return folder


def test_replay_reports_alarms_and_faults(detector, videos):
    fire = json.loads(json.dumps(replay(detector, videos / "fire.mp4").as_json()))
    assert fire["alarms"] == [{"label": "fire", "start_s": pytest.approx(2, abs=1), "end_s": 5.8}]
    assert fire["faults"] == []
    black = replay(detector, videos / "black.mp4")
    assert (black.alarms, [fault.label for fault in black.faults]) == ([], ["covered"])


def test_the_annotated_video_turns_red_with_the_alarm(detector, videos, tmp_path):
    (alarm,) = replay(detector, videos / "fire.mp4", annotated=tmp_path / "out.mp4").alarms
    red = [seconds for seconds, frame in read_frames(tmp_path / "out.mp4") if frame[-3, -3, 2] > 150]
    assert (red[0], red[-1]) == pytest.approx((alarm.start_s, alarm.end_s))


def test_the_recording_is_never_overwritten(detector, videos):
    with pytest.raises(MinefireError, match="is the recording itself"):
        replay(detector, videos / "fire.mp4", annotated=videos / "fire.mp4")


def test_a_bad_recording_is_named_and_leaves_no_output(detector, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    with pytest.raises(MinefireError, match=r"notes\.mp4: cannot read"):
        replay(detector, tmp_path / "notes.mp4", annotated=tmp_path / "out.mp4")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.mp4"]


def test_frames_of_odd_and_changing_size_are_written_at_their_times(tmp_path):
    frames = [(100.0, GREY_RIBS[:75, :101]), (100.25, GREY_RIBS), (101.0, GREY_RIBS)]
    write_video(tmp_path / "out.mp4", frames)
    read = [(seconds, frame.shape[:2]) for seconds, frame in read_frames(tmp_path / "out.mp4")]
    assert read == [(0, (76, 102)), (0.25, (76, 102)), (1, (76, 102))]
