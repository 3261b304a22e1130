"""Feeds generated clips to an alarm monitor, with a detector whose mistakes the test chooses."""

import numpy as np

from minefire.alarms.monitor import AlarmMonitor
from minefire.alarms.settings import AlarmSettings
from minefire.data.demo.clips import demo_clip
from minefire.synthetic.scene import add_sensor_noise

THRESHOLDS = {"fire": 0.3, "smoke": 0.3}


def new_monitor(**settings):
    return AlarmMonitor(AlarmSettings(**settings), THRESHOLDS)


def clip(kind, seconds, *, score=0.35, label=None, start=0, fps=5, **options):
    """A generated clip in which everything drawn is detected, lights as fire."""
    label = label or ("smoke" if kind == "smoke" else "fire")
    for now, frame, boxes in demo_clip(kind, seconds, fps, **options):
        yield start + now, frame, [box._replace(label=label, score=score) for box in boxes]


def held_still(kind, seconds, score):
    _, frame, boxes = next(clip(kind, 1, score=score))
    rng = np.random.default_rng(0)
    return ((index / 5, add_sensor_noise(frame, rng), boxes) for index in range(seconds * 5))


def watch(frames, monitor=None):
    monitor = monitor or new_monitor()
    return [change for frame in frames for change in monitor.update(*frame)]
