"""The life of an alarm: masks, hysteresis, acknowledgement and mutes."""

from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minefire.alarms.masks import Masks
from minefire.alarms.settings import AlarmSettings
from minefire.core.detections import Detection
from minefire.core.errors import MinefireError
from minefire.core.settings import validated
from support.watching import clip, new_monitor, watch

LEFT = [(0, 0), (0.5, 0), (0.5, 1), (0, 1)]
RIGHT = [(0.5, 0), (1, 0), (1, 1), (0.5, 1)]


def test_an_alarm_rides_out_a_lull_and_ends_after_the_fire():
    frames = chain(
        clip("fire", 4), clip("empty", 4, start=4), clip("fire", 4, start=8), clip("empty", 9, start=12)
    )
    started, ended = watch(frames, new_monitor(clear_seconds=8))
    assert started.started and not ended.started
    assert ended.seconds == pytest.approx(20, abs=0.5)


def test_an_acknowledged_alarm_stays_on_and_the_next_one_is_new():
    monitor = new_monitor(clear_seconds=1)
    watch(clip("fire", 4), monitor)
    monitor.acknowledge(monitor.active[0].id + 1)
    assert [alarm.acknowledged for alarm in monitor.active] == [False]
    monitor.acknowledge(monitor.active[0].id)
    assert watch(clip("fire", 2, start=4), monitor) == []
    assert [alarm.acknowledged for alarm in monitor.active] == [True]
    watch(chain(clip("empty", 3, start=6), clip("fire", 6, start=9)), monitor)
    assert [alarm.acknowledged for alarm in monitor.active] == [False]


def test_a_mute_ends_an_alarm_and_a_fire_that_outlasts_it_alarms_at_once():
    monitor = new_monitor()
    watch(clip("fire", 4), monitor)
    monitor.mute(until=8)
    changes = watch(clip("fire", 5, start=4), monitor)
    assert [(change.started, change.seconds) for change in changes] == [(False, 4), (True, 8)]
    assert monitor.muted_until is None


def test_a_mask_silences_only_its_own_area():
    _, frame, (flame,) = next(clip("fire", 1))
    x1, _, x2, _ = np.divide(flame.box, frame.shape[1])
    over = [(x1 - 0.05, 0), (x2 + 0.05, 0), (x2 + 0.05, 1), (x1 - 0.05, 1)]
    masked = new_monitor(masks=[over])
    assert watch(clip("fire", 4), masked) == []
    assert masked.visible == []
    assert len(watch(clip("fire", 4), new_monitor(masks=[[(0, 0), (1, 0), (1, 0.1)]]))) == 1


@pytest.mark.parametrize(
    ("polygons", "box", "hidden"),
    [
        ([LEFT], (10, 10, 40, 40), True),
        ([LEFT], (30, 10, 70, 40), False),
        ([LEFT, RIGHT], (30, 10, 70, 40), True),
        ([LEFT, LEFT], (10, 10, 40, 40), True),
        ([], (10, 10, 40, 40), False),
    ],
)
def test_a_box_is_hidden_when_most_of_it_is_masked(polygons, box, hidden):
    assert Masks(polygons).hide(box, 100, 50) is hidden


def test_a_mask_in_pixels_is_refused():
    with pytest.raises(MinefireError, match=r"masks.0.1.0: .*less than or equal to 1"):
        validated(AlarmSettings, {"masks": [[[0, 0], [640, 0], [640, 360]]]}, "node.yaml")


def test_an_outage_neither_counts_as_evidence_nor_ends_an_alarm():
    monitor = new_monitor()
    assert watch(chain(clip("fire", 0.8, score=1), clip("fire", 0.8, score=1, start=600)), monitor) == []
    assert len(watch(clip("fire", 4, start=601), monitor)) == 1
    assert watch(clip("empty", 1, start=1200), monitor) == []


def test_an_alarm_ends_after_a_new_model_drops_its_class():
    monitor = new_monitor(clear_seconds=1)
    watch(clip("fire", 4), monitor)
    monitor.set_model({"smoke": 0.3})
    assert [change.started for change in watch(clip("fire", 2, start=4), monitor)] == [False]


@given(
    sizes=st.lists(st.tuples(st.integers(1, 700), st.integers(1, 90)), min_size=1, max_size=2),
    corners=st.tuples(*[st.floats(0, 1)] * 4),
    level=st.sampled_from([0, 128, 255]),
)
def test_a_blank_view_of_any_size_has_no_motion_in_any_box(sizes, corners, level):
    (x1, x2), (y1, y2) = sorted(corners[:2]), sorted(corners[2:])
    frames = []
    for width, height in sizes:
        box = (x1 * width, y1 * height, x2 * width, y2 * height)
        found = [Detection("fire", 0.35, box), Detection("smoke", 0.35, box)]
        frames += [(np.full((height, width, 3), level, np.uint8), found)] * 6
    assert watch((index / 2, *frame) for index, frame in enumerate(frames)) == []
