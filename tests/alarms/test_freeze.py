"""A stuck picture and a still scene, each through a real encoder and under a running clock."""

import io

import av
import cv2
import numpy as np
import pytest

from minefire.alarms.view import ViewWatch
from minefire.synthetic.scene import add_sensor_noise
from minefire.video.reader import read_frames
from support.node import demo_video
from support.watching import clip

_, ROADWAY, _ = next(clip("empty", 1))
ENCODINGS = [{"crf": "23"}, {"crf": "34"}, {"qp": "28"}]


def recorded(picture, options, seconds=90):
    """Two grey frames a second, and a key frame every 2 s."""
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as container:
        options = {"preset": "veryfast", "g": "4", "bf": "0", "threads": "1", **options}
        stream = container.add_stream("libx264", 2, options, width=416, height=234)
        for step in range(2 * seconds):
            text = f"12:{step // 120:02}:{step // 2 % 60:02}"
            frame = cv2.putText(picture().copy(), text, (5, 16), 0, 0.5, (255, 255, 255))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode())
    file.seek(0)
    with av.open(file) as container:
        return [frame.to_ndarray(format="gray") for frame in container.decode(video=0)]


def faults(frames):
    view = ViewWatch()
    return [view.update(0.5, frame) for frame in frames]


def still_scene():
    rng = np.random.default_rng(0)
    return lambda: add_sensor_noise(ROADWAY, rng, 1)


@pytest.mark.parametrize("options", ENCODINGS)
def test_a_stuck_picture_is_frozen_until_something_moves(options):
    frames = recorded(lambda: ROADWAY, options)
    seen = faults([*frames, np.roll(frames[-1], 20, axis=1)])
    assert (set(seen[:58]), set(seen[-40:-1]), seen[-1]) == ({None}, {"frozen"}, None)


@pytest.mark.parametrize("options", ENCODINGS)
def test_a_still_scene_is_not_frozen(options):
    assert set(faults(recorded(still_scene(), options))) == {None}


def test_a_still_recording_that_plays_in_a_loop_is_not_frozen():
    assert set(faults(recorded(still_scene(), {"crf": "28"}, seconds=6) * 12)) == {None}


def test_a_loop_without_a_clock_is_not_frozen_however_it_is_sampled(tmp_path):
    video = demo_video(tmp_path / "a.mp4", "empty", seconds=6)
    frames = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for _, frame in read_frames(video)]
    jitter = np.random.default_rng(0).integers(0, 2, 200)
    assert set(faults(frames[(2 * step + late) % len(frames)] for step, late in enumerate(jitter))) == {None}
