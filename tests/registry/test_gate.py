from pathlib import Path

import pytest

from minefire.data.clips import Clip
from minefire.evaluation.clips import ClipScore, ClipScores
from minefire.metrics.bootstrap import Interval
from minefire.registry.gate import compare_on_clips, compare_on_images, missed_floors
from minefire.registry.settings import GateSettings
from minefire.runtime.replay import Replay, Span


def clip(name, kind, seconds, alarm_times):
    alarms = [Span("fire", start, start + 1) for start in alarm_times if start is not None]
    return ClipScore(Clip(Path(name), kind, scene=name), Replay(seconds, alarms))


def clips(delays=(), false_alarms=0):
    fire = [clip(f"{n}.mp4", "fire", 30, [delay]) for n, delay in enumerate(delays)]
    return ClipScores(tuple(fire), (clip("calm.mp4", "calm", 1800, range(0, 60 * false_alarms, 60)),))


@pytest.mark.parametrize(
    ("new", "old", "gains", "losses"),
    [
        (clips([3]), clips([3]), [], []),
        (clips([4.9]), clips([3]), [], []),
        (clips([5.5]), clips([3]), [], ["2.5 s later on 0.mp4"]),
        (clips([None, 3]), clips([3, None]), ["alarms on 1.mp4"], ["misses the fire in 0.mp4"]),
        (clips(false_alarms=2), clips(false_alarms=1), [], ["2 against 1 in 0.5 h"]),
        (clips(false_alarms=0), clips(false_alarms=1), ["0 against 1 in 0.5 h"], []),
    ],
)
def test_clips(new, old, gains, losses):
    comparison = compare_on_clips(new, old, GateSettings())
    for found, expected in ((comparison.gains, gains), (comparison.losses, losses)):
        assert all(words in sentence for sentence, words in zip(found, expected, strict=True))


def test_one_worse_class_is_a_loss_whatever_the_mean():
    changes = {
        "map50": Interval(0.1, 0.05, 0.15),
        "recall_fire": Interval(-0.02, -0.06, 0.02),
        "recall_smoke": Interval(-0.2, -0.3, -0.1),
    }
    comparison = compare_on_images(changes, ["fire", "smoke"])
    assert comparison.losses == ["Recall of smoke is worse: -0.200 (95%: -0.300 to -0.100)."]


@pytest.mark.parametrize(
    ("metrics", "words"),
    [({"map50": 0.9, "false_alarm_rate": 0.6}, "gate.max_false_alarm_rate"), ({}, "no boxes")],
)
def test_floors(metrics, words):
    (missed,) = missed_floors(metrics | {"latency_ms": 1}, ["fire"], GateSettings())
    assert words in missed
