"""What raises an alarm and what does not."""

import cv2
import numpy as np
import pytest

from minefire.alarms.monitor import AlarmMonitor
from minefire.alarms.settings import AlarmSettings
from minefire.core.detections import Detection
from minefire.data.demo.clips import LIGHT_KINDS
from minefire.video.reader import read_frames
from support.watching import clip, held_still, new_monitor, watch


def shaken(frames):
    rng = np.random.default_rng(0)
    for seconds, frame, boxes in frames:
        shift = rng.uniform(-6, 6, 2)
        motion = np.hstack([np.eye(2), shift[:, None]])
        moved = cv2.warpAffine(frame, motion, frame.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
        yield seconds, moved, [box._replace(box=tuple(box.box + np.tile(shift, 2))) for box in boxes]


@pytest.mark.parametrize("kind", ["fire", "smoke"])
@pytest.mark.parametrize("seed", range(3))
def test_burning_alarms_once_within_five_seconds(kind, seed):
    (change,) = watch(clip(kind, 6, seed=seed))
    assert (change.started, change.alarm.label) == (True, kind)
    assert 1 <= change.seconds <= 5


@pytest.mark.parametrize("kind", LIGHT_KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_lights_stay_quiet_although_the_detector_is_sure(kind, seed):
    assert watch(clip(kind, 12, score=0.9, seed=seed)) == []


def test_without_motion_only_a_clear_flame_alarms():
    assert watch(held_still("fire", 15, score=0.35)) == []
    assert [change.alarm.label for change in watch(held_still("fire", 10, score=1))] == ["fire"]


def test_smoke_that_does_not_move_is_a_wall_however_sure_the_detector():
    assert watch(held_still("smoke", 15, score=1)) == []


@pytest.mark.parametrize("kind", ["fire", "smoke"])
def test_camera_shake_neither_fakes_nor_hides_motion(kind):
    assert watch(shaken(held_still(kind, 8, score=0.35))) == []
    assert [change.alarm.label for change in watch(shaken(clip(kind, 6)))] == [kind]


def test_the_glow_of_headlights_that_pass_under_a_grey_wall_is_not_smoke():
    wall = [Detection("smoke", 0.45, (282, 3, 407, 102))]
    assert watch((seconds, frame, wall) for seconds, frame, _ in clip("moving", 15, seed=3)) == []


def test_a_change_of_exposure_is_not_smoke():
    frames = [
        (seconds, cv2.convertScaleAbs(frame, alpha=1 + 0.4 * np.sin(2 * seconds)), boxes)
        for seconds, frame, boxes in held_still("smoke", 10, score=0.35)
    ]
    assert watch(frames) == []


def test_the_delay_does_not_depend_on_the_frame_rate():
    delays = [watch(clip("fire", 4, fps=fps))[0].seconds for fps in (3, 5, 12.5, 30)]
    assert max(delays) - min(delays) < 1


def test_a_flash_does_not_alarm():
    frames = [(now, frame, boxes if 2 <= now < 2.5 else []) for now, frame, boxes in clip("fire", 5, score=1)]
    assert watch(frames) == []


def test_a_flame_that_the_detector_misses_in_every_third_frame_alarms():
    frames = [(now, frame, boxes if round(now * 5) % 3 else []) for now, frame, boxes in clip("fire", 5)]
    assert len(watch(frames)) == 1


def test_scores_count_against_the_bundles_own_thresholds():
    monitor = AlarmMonitor(AlarmSettings(), {"fire": 0.8})
    assert watch(clip("fire", 5), monitor) == []
    monitor.set_model({"fire": 0.3})
    assert len(watch(clip("fire", 5, start=5), monitor)) == 1


def test_higher_sensitivity_alarms_sooner():
    levels = ("high", "normal", "low")
    high, normal, low = (
        watch(clip("fire", 8), new_monitor(sensitivity=level))[0].seconds for level in levels
    )
    assert high < normal < low


@pytest.mark.parametrize("kind", ["fire", "smoke"])
def test_a_class_of_any_name_can_alarm(kind):
    monitor = AlarmMonitor(AlarmSettings(), {"brand": 0.3})
    assert [change.alarm.label for change in watch(clip(kind, 6, label="brand"), monitor)] == ["brand"]


@pytest.mark.parametrize("video", ["calm-room.mp4", "calm-car-park.mp4"])
def test_people_and_cars_in_a_box_of_grey_wall_are_not_smoke(shared_data, video):
    wall = [Detection("smoke", 0.35, (150, 0, 650, 300))]
    frames = read_frames(shared_data / "videos" / video, 5)
    assert (
        watch((seconds, frame, wall) for _, (seconds, frame) in zip(range(200), frames, strict=False)) == []
    )
