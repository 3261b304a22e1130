"""Recordings as recorders really export them."""

import json
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minefire.core.errors import MinefireError
from minefire.video.decoding import Timeline
from minefire.video.reader import read_frames
from support.bundles import colour_bundle
from support.cli import minefire


def record(path, levels, *, stamps=None, codec="libx264", options=None, title=None, aspect=None, **muxer):
    """Ten frames a second, each of one grey level. `stamps` are in tenths of a second."""
    with av.open(path, "w", metadata_encoding="gbk", options=muxer) as container:
        if title:
            container.metadata["title"] = title
        stream = container.add_stream(codec, rate=10, width=64, height=48, options=options or {"g": "10"})
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for stamp, level in zip(stamps or range(len(levels)), levels, strict=True):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), level, np.uint8), "bgr24")
            frame.pts = stamp
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def damage(path, index):
    with av.open(path) as container:
        packet = list(container.demux())[index]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    return path


def read(path, fps=None):
    skipped = []
    frames = list(read_frames(path, fps, skipped))
    return [seconds for seconds, _ in frames], [pixels for _, pixels in frames], skipped


@pytest.mark.parametrize(
    ("name", "codec"), [("a.ts", "libx264"), ("a.mpg", "mpeg2video"), ("a.h264", "libx264")]
)
def test_joined_exports_are_read_to_the_end(tmp_path, name, codec):
    path = tmp_path / name
    first = record(path, [50] * 40, codec=codec).read_bytes()
    path.write_bytes(first + record(path, [200] * 20, codec=codec).read_bytes())
    times, frames, skipped = read(path, fps=5)
    assert times == pytest.approx(np.arange(30) / 5, abs=0.11)
    assert [frame.mean() > 128 for frame in frames] == [False] * 20 + [True] * 10
    assert skipped == []


def test_joined_exports_may_number_their_streams_differently(tmp_path):
    path = tmp_path / "a.ts"
    first = record(path, [50] * 40).read_bytes()
    path.write_bytes(first + record(path, [200] * 20, mpegts_start_pid="300").read_bytes())
    assert len(read(path)[1]) == 60


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_a_jump_of_the_clock_is_not_counted_as_video(tmp_path, name):
    times, _, [part] = read(record(tmp_path / name, [50] * 40, stamps=[*range(20), *range(36_000, 36_020)]))
    assert times == pytest.approx(np.arange(40) / 10)
    assert (part.start_s, part.reason) == (1.9, "its clock jumps by 3598 s, which are not counted")


def test_frames_far_apart_keep_their_times_and_are_reported(tmp_path):
    times, _, [part] = read(record(tmp_path / "a.mkv", [50] * 12, stamps=[*range(10), 69, 129]))
    assert (times[-1], part.start_s, part.end_s) == (12.9, 0.9, 12.9)


@given(st.lists(st.tuples(st.none() | st.integers(-(2**40), 2**40) | st.integers(0, 200), st.booleans())))
def test_time_never_runs_back_or_jumps(stamps):
    timeline = Timeline(type("Stream", (), {"time_base": Fraction(1, 10), "guessed_rate": 10}))
    steps = np.diff([0, *(timeline.advance(*stamp) for stamp in stamps)])
    assert ((steps >= 0) & (steps <= 10.001)).all()


def test_a_title_that_is_not_utf8_is_no_obstacle(tmp_path):
    path = record(tmp_path / "a.avi", [50] * 8, codec="mpeg4", title="巷道")
    assert "巷道".encode("gbk") in path.read_bytes()
    assert len(read(path)[0]) == 8


@pytest.mark.parametrize("index", [5, 25])
def test_a_bad_packet_costs_one_frame_and_is_reported(tmp_path, index):
    path = damage(record(tmp_path / "a.mp4", range(60), options={"g": "10", "bf": "0"}), index)
    times, _, [part] = read(path)
    assert times == pytest.approx([step / 10 for step in range(60) if step != index])
    assert (part.start_s, part.end_s) == pytest.approx((index / 10 - 0.1, index / 10 + 0.1))


def test_a_bad_packet_at_the_end_is_reported(tmp_path):
    times, _, [part] = read(damage(record(tmp_path / "a.mp4", range(40), options={"bf": "0"}), 39))
    assert (len(times), part.reason) == (39, "damaged video at the end")


def test_what_was_skipped_is_logged_unless_the_caller_takes_it(tmp_path, caplog):
    list(read_frames(damage(record(tmp_path / "a.mp4", range(60), options={"bf": "0"}), 25)))
    assert "a.mp4: skipped 2.4 s to 2.6 s: damaged video" in caplog.text


@pytest.mark.parametrize(("name", "muxer"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_a_file_that_is_cut_off_says_so(tmp_path, name, muxer):
    path = record(tmp_path / name, range(200), **muxer)
    assert read(path)[2] == []
    path.write_bytes(path.read_bytes()[:-2000])
    times, _, skipped = read(path)
    assert (skipped[-1].start_s, skipped[-1].end_s) == (times[-1], pytest.approx(20, abs=0.3))


def test_a_file_of_bad_packets_is_refused(tmp_path):
    with pytest.raises(MinefireError, match=r"a\.mp4: holds no frames"):
        read(damage(record(tmp_path / "a.mp4", [50]), 0))


@pytest.mark.parametrize(("name", "aspect", "width"), [("a.mp4", 2, 128), ("a.ts", Fraction(3, 4), 48)])
def test_pixels_are_made_square(tmp_path, name, aspect, width):
    _, frames, _ = read(record(tmp_path / name, [50] * 3, aspect=Fraction(aspect)))
    assert frames[0].shape == (48, width, 3)


def test_sixteen_bit_thermal_video_keeps_its_contrast(tmp_path):
    grey = np.tile(np.arange(256), (16, 1))
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", rate=10, width=256, height=16, pix_fmt="gray16le")
        frame = av.VideoFrame.from_ndarray((7000 + 10 * grey).astype(np.uint16), "gray16le")
        container.mux([*stream.encode(frame), *stream.encode()])
    assert (read(tmp_path / "a.mkv")[1][0] == grey[..., None]).all()


def test_replay_says_what_it_skipped(tmp_path):
    video = damage(record(tmp_path / "a.mp4", range(60), options={"bf": "0"}), 25)
    command = ("edge", "replay", colour_bundle(tmp_path / "bundle"), video)
    assert "2.4 s to    2.6 s  skipped: damaged video" in minefire(*command).stdout
    skipped = json.loads(minefire(*command, "--json").stdout)["skipped"]
    assert skipped == [{"start_s": 2.4, "end_s": 2.6, "reason": "damaged video"}]
