"""Faults of the view, and smoke that fills it."""

from itertools import chain

import cv2
import numpy as np
import pytest

from minefire.alarms.freeze import FROZEN_SECONDS
from minefire.synthetic.scene import add_sensor_noise
from minefire.video.reader import read_frames
from support.watching import clip, new_monitor, watch

_, ROADWAY, _ = next(clip("empty", 1))


def filmed(picture, seconds, start=0, noise=3):
    """`picture` gives the scene at each moment."""
    rng = np.random.default_rng(0)
    for now in np.arange(0, seconds, 0.25).tolist():
        yield start + now, add_sensor_noise(np.clip(picture(now), 0, 255).astype(np.uint8), rng, noise), []


def faults(frames, monitor):
    seen = []
    for frame in frames:
        assert monitor.update(*frame) == []
        seen.append(monitor.fault)
    return seen


def flat(level):
    return lambda _: np.full_like(ROADWAY, level)


def black_with_clock(seconds):
    return cv2.putText(np.zeros_like(ROADWAY), f"12:00:{seconds:02.0f}", (5, 16), 0, 0.5, (255, 255, 255))


@pytest.mark.parametrize(
    ("picture", "fault"),
    [
        (flat(0), "covered"),
        (flat(110), "covered"),
        (lambda _: np.zeros_like(ROADWAY) + np.linspace(20, 90, ROADWAY.shape[1])[:, None], "covered"),
        (black_with_clock, "covered"),
        (flat(255), "blinded"),
        (lambda _: ROADWAY * 3.0 + 215, "blinded"),
    ],
)
def test_a_view_that_is_lost_at_once_is_a_fault_until_it_returns(picture, fault):
    monitor = new_monitor()
    assert set(faults(filmed(lambda _: ROADWAY, 2), monitor)) == {None}
    seen = faults(filmed(picture, 6, start=2), monitor)
    assert (seen[4], seen[-1]) == (None, fault)
    assert faults(filmed(lambda _: ROADWAY, 2, start=8), monitor)[-1] is None


@pytest.mark.parametrize("noise", [0, 3, 12])
def test_a_camera_that_starts_covered_is_a_fault(noise):
    assert faults(filmed(flat(30), 6, noise=noise), new_monitor())[-1] == "covered"


@pytest.mark.parametrize("dimming_seconds", [0.1, 5])
def test_dimming_the_lights_is_neither_fault_nor_smoke(dimming_seconds):
    frames = filmed(lambda now: ROADWAY * max(1 - now / dimming_seconds, 0.12), 12)
    assert set(faults(frames, new_monitor())) == {None}


@pytest.mark.parametrize("brightness", [1, 0.15])
def test_bare_asphalt_is_no_fault(shared_data, brightness):
    _, asphalt = next(read_frames(shared_data / "videos" / "calm-car-park.mp4"))
    assert set(faults(filmed(lambda _: asphalt * brightness, 6), new_monitor())) == {None}


def test_a_repeated_picture_is_frozen_until_it_changes():
    monitor = new_monitor()
    seen = faults(((second, ROADWAY, []) for second in range(int(FROZEN_SECONDS) + 2)), monitor)
    assert (seen[-4], seen[-1]) == (None, "frozen")
    assert faults(filmed(lambda _: ROADWAY, 1, start=len(seen)), monitor)[-1] is None


def test_a_still_scene_that_changes_only_at_key_frames_is_not_frozen():
    keys = [frame for _, frame, _ in filmed(lambda _: ROADWAY, 2, noise=1)]
    assert set(faults(((second, keys[second // 10], []) for second in range(70)), new_monitor())) == {None}


@pytest.mark.parametrize("filling_seconds", [4, 30])
def test_smoke_that_fills_the_view_alarms_without_the_detector(filling_seconds):
    monitor = new_monitor(clear_seconds=2)
    frames = filmed(
        lambda now: ROADWAY + min(now / filling_seconds, 1) * (130.0 - ROADWAY), filling_seconds + 10
    )
    assert [(change.started, change.alarm.label) for change in watch(frames, monitor)] == [(True, "smoke")]
    assert monitor.fault == "covered"


def test_an_alarm_lasts_while_the_view_is_lost():
    monitor = new_monitor(clear_seconds=2)
    changes = watch(chain(clip("fire", 4), filmed(flat(0), 15, start=4)), monitor)
    assert [change.started for change in changes] == [True]
    assert [change.started for change in watch(clip("empty", 5, start=19), monitor)] == [False]


def test_a_suspected_fire_that_blinds_the_camera_alarms():
    needed = watch(clip("fire", 5))[0].seconds
    changes = watch(chain(clip("fire", needed), filmed(flat(255), 6, start=needed)))
    assert [(change.alarm.label, change.seconds > needed + 1) for change in changes] == [("fire", True)]
