"""An alarm is one class in one place."""

import numpy as np

from minefire.alarms.active import RESUME_SECONDS
from minefire.synthetic.combustion import Flame
from minefire.synthetic.scene import add_sensor_noise, paint_burning
from support.watching import clip, new_monitor, watch

_, ROADWAY, _ = next(clip("empty", 1))
LEFT, RIGHT = Flame(70, 200, 40, 50, 1), Flame(340, 200, 40, 50, 90)


def burning(flames, seconds, start=0):
    """`flames` gives those that burn at each moment."""
    rng = np.random.default_rng(0)
    for now in np.arange(start, start + seconds, 0.2).tolist():
        frame = ROADWAY.copy()
        boxes = [box._replace(score=0.6) for box in paint_burning(frame, flames(now), now)]
        yield now, add_sensor_noise(frame, rng), boxes


def acknowledged_fire(**settings):
    monitor = new_monitor(**settings)
    (first,) = watch(burning(lambda _: [LEFT], 6), monitor)
    monitor.acknowledge(first.alarm.id)
    return monitor, first.alarm


def test_a_fire_across_the_view_is_a_new_alarm_and_each_ends_by_itself():
    monitor, first = acknowledged_fire(clear_seconds=2)
    (second,) = watch(burning(lambda _: [LEFT, RIGHT], 6, start=6), monitor)
    assert second.started and second.alarm.id != first.id and second.alarm.box[0] > 300
    assert [alarm.acknowledged for alarm in monitor.active] == [True, False]
    (ended,) = watch(burning(lambda _: [RIGHT], 4, start=12), monitor)
    assert (ended.started, ended.alarm.id) == (False, first.id)


def test_a_flame_beside_the_first_is_the_same_alarm():
    monitor, _ = acknowledged_fire()
    assert watch(burning(lambda _: [LEFT, Flame(115, 200, 30, 40, 50)], 8, start=6), monitor) == []


def test_a_fire_that_grows_well_past_what_was_acknowledged_is_a_new_alarm():
    monitor, first = acknowledged_fire()
    ended, started = watch(burning(lambda _: [Flame(90, 200, 130, 150, 1)], 12, start=6), monitor)
    assert (ended.started, ended.alarm.id) == (False, first.id)
    assert started.started and not started.alarm.acknowledged and "grown" in started.alarm.reason


def test_a_fire_that_spreads_over_the_view_is_no_storm():
    spreading = burning(lambda now: [Flame(200, 220, 30 + 8 * now, 35 + 5 * now, 1)], 40)
    assert 2 <= sum(change.started for change in watch(spreading)) <= 3


def test_a_resumed_alarm_waits_for_its_fire_and_hides_no_other():
    monitor = new_monitor(clear_seconds=1)
    resumed = monitor.resume("fire", (50, 150, 90, 200))
    other, _, ended = watch(burning(lambda now: [RIGHT] * (now < 8), RESUME_SECONDS + 2), monitor)
    assert other.started and other.alarm.id != resumed
    assert (ended.alarm.id, round(ended.seconds)) == (resumed, RESUME_SECONDS)

    monitor = new_monitor()
    monitor.resume("fire", (50, 150, 90, 200))
    assert watch(burning(lambda _: [LEFT], 8), monitor) == []
