"""Small fires in a large frame, seen by a detector that needs 12 pixels of its input."""

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from minefire.alarms.monitor import AlarmMonitor
from minefire.alarms.settings import AlarmSettings
from minefire.alarms.window import Window
from minefire.bench.drill import Light
from minefire.core.detections import Detection
from minefire.core.letterbox import resize_long_side
from minefire.data.demo.clips import demo_clip
from minefire.drill.fires import GeneratedFlame
from minefire.drill.trial import IGNITION_SECONDS, Trial
from support.watching import THRESHOLDS

VIEW = cv2.resize(next(demo_clip("empty", 1, 1))[1], (1280, 720)) // 2
FLAME = Trial(GeneratedFlame(0), 0.7, 0.6, 0.02)


class ShortSighted:
    """Takes every warm, bright blob for fire, lamps too."""

    def __init__(self):
        self.calls = 0

    def __call__(self, image, min_score, size):
        self.calls += 1
        small = resize_long_side(image, size or 320).astype(int)
        warm = (small[..., 2] > 170) & (small[..., 2] > small[..., 0] + 30)
        scale = image.shape[1] / small.shape[1]
        return [
            Detection("fire", 0.6, tuple(scale * np.array([x, y, x + width, y + height])))
            for x, y, width, height, _ in cv2.connectedComponentsWithStats(warm.astype(np.uint8))[2][1:]
            if max(width, height) >= 12
        ]


def first_alarm(frames, detector=None, **settings):
    monitor = AlarmMonitor(AlarmSettings(**settings), THRESHOLDS, detect=detector or ShortSighted())
    return next((change for frame in frames for change in monitor.update(*frame)), None)


def test_a_small_flame_alarms_only_with_a_close_look():
    assert first_alarm(FLAME.frames([VIEW], 5), close_look=False) is None
    change = first_alarm(FLAME.frames([VIEW], 5))
    assert change.seconds - IGNITION_SECONDS < 5
    assert change.alarm.box == pytest.approx(FLAME.box(VIEW), abs=12)


def test_a_hurried_monitor_detects_less_and_still_finds_it():
    calls = []
    for is_hurried in (False, True):
        monitor = AlarmMonitor(AlarmSettings(), THRESHOLDS, detect=(detector := ShortSighted()))
        monitor.is_hurried = is_hurried
        assert [change for frame in FLAME.frames([VIEW], 5) for change in monitor.update(*frame)]
        calls.append(detector.calls)
    assert calls[1] < calls[0] - 10


def test_a_mask_hides_it():
    assert (
        first_alarm(FLAME.frames([VIEW], 5), masks=[[(0.6, 0.5), (0.8, 0.5), (0.8, 0.7), (0.6, 0.7)]]) is None
    )


def test_a_named_region_is_always_looked_at():
    assert first_alarm(FLAME.frames([VIEW], 5), close_look=False, regions=[(0.6, 0.5, 0.8, 0.7)])
    assert not first_alarm(FLAME.frames([VIEW], 5), close_look=False, regions=[(0.1, 0.1, 0.3, 0.3)])


def test_beacons_neither_alarm_nor_starve_a_fire_nor_break_the_budget():
    beacons = [Trial(Light("beacon", seed), 0.1 + 0.11 * seed, 0.25, 0.025) for seed in range(8)]
    detector, most = ShortSighted(), 0

    def frames():
        nonlocal most
        for seconds in np.arange(0, 25, 0.2).tolist():
            frame, before = VIEW, detector.calls
            for beacon in beacons:
                frame = beacon.painted(frame, seconds)
            yield seconds, FLAME.painted(frame, seconds) if seconds > 10 else frame
            most = max(most, detector.calls - before)

    change = first_alarm(frames(), detector)
    assert 10 < change.seconds < 20
    assert change.alarm.box == pytest.approx(FLAME.box(VIEW), abs=12)
    assert most == 4  # The frame, a tile and two crops


def test_a_still_view_is_detected_once_a_second():
    detector = ShortSighted()
    assert first_alarm(((index / 5, VIEW) for index in range(100)), detector) is None
    assert 9 + 15 <= detector.calls <= 9 + 21  # And each tile once


def test_a_region_with_its_corners_swapped_is_refused():
    with pytest.raises(ValidationError, match="left, top, right, bottom"):
        AlarmSettings(regions=[(0.8, 0.7, 0.6, 0.5)])


@pytest.mark.parametrize("seed", range(20))
def test_a_window_stays_in_the_frame_and_maps_its_picture_back(seed):
    rng = np.random.default_rng(seed)
    frame = np.zeros((*rng.integers(1, 900, 2), 3), np.uint8)
    x, y = rng.uniform(-50, 950, 2)
    window = Window.around((x, y, x + 9, y + 9), rng.uniform(0.1, 1200), frame, 140)
    assert window.cut(frame).shape == (140, 140, 3)
    left, top, right, bottom = window.to_frame(Detection("fire", 1, (0, 0, 140, 140))).box
    assert min(left, top, frame.shape[1] - right, frame.shape[0] - bottom) > -1e-6
    assert right - left == pytest.approx(window.width)
