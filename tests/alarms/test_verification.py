"""When the verifier is asked, what its answer does, and what happens without one."""

from concurrent.futures import Future

import pytest

from minefire.alarms.monitor import AlarmMonitor
from minefire.alarms.settings import AlarmSettings
from minefire.alarms.verification import LATE_SECONDS
from minefire.core.detections import Detection
from support.watching import THRESHOLDS, clip, held_still, watch


class Verifier:
    """Answers as `settle` does, and counts the questions."""

    def __init__(self, settle):
        self.settle, self.questions = settle, 0

    def __call__(self, frame, size):
        self.questions += 1
        answer = Future()
        self.settle(answer)
        return answer


def saying(*detections):
    return Verifier(lambda answer: answer.set_result(list(detections)))


def monitor_with(verifier):
    return AlarmMonitor(AlarmSettings(), THRESHOLDS, verify=verifier)


def test_it_is_asked_about_once_a_second_and_only_about_candidates():
    busy, idle = saying(), saying()
    watch(clip("fire", 10), monitor_with(busy))
    watch(((seconds, frame, []) for seconds, frame, _ in clip("fire", 10)), monitor_with(idle))
    assert (busy.questions, idle.questions) == (10, 0)


def test_a_passing_light_that_it_has_dismissed_is_asked_about_less_often():
    watch(clip("moving", 10, score=0.2), monitor_with(verifier := saying()))
    assert 3 <= verifier.questions <= 5


def test_a_wall_is_asked_about_once_and_again_when_something_happens_there():
    wall = [Detection("smoke", 0.4, (20, 20, 400, 220))]
    monitor = monitor_with(verifier := saying(wall[0]._replace(score=0.02)))
    watch(((seconds, frame, wall) for seconds, frame, _ in clip("empty", 20)), monitor)
    assert verifier.questions == 1
    watch(((seconds, frame, wall) for seconds, frame, _ in clip("smoke", 3, start=20)), monitor)
    assert verifier.questions >= 3


def test_its_agreement_confirms_a_flame_too_steady_to_flicker():
    _, _, (flame,) = next(clip("fire", 1))
    assert watch(held_still("fire", 6, score=0.35), monitor_with(saying())) == []
    (change,) = watch(held_still("fire", 6, score=0.35), monitor_with(saying(flame._replace(score=0.7))))
    assert "the verifier agrees" in change.alarm.reason and "flickers" not in change.alarm.reason


def test_its_doubt_holds_back_what_only_moves_like_smoke():
    assert len(watch(clip("smoke", 10))) == 1
    assert watch(clip("smoke", 10), monitor_with(saying())) == []


@pytest.mark.parametrize("kind", ["fire", "smoke"])
@pytest.mark.parametrize(
    ("settle", "problem"),
    [
        (lambda _: None, "to answer"),
        (lambda answer: answer.set_exception(RuntimeError("no memory")), "no memory"),
    ],
    ids=["late", "broken"],
)
def test_one_that_is_late_or_broken_never_silences_a_fire(kind, settle, problem):
    (without,) = watch(clip(kind, 8))
    monitor = monitor_with(Verifier(settle))
    (change,) = watch(clip(kind, 8), monitor)
    assert change.seconds <= max(without.seconds, LATE_SECONDS + 0.2)
    assert problem in monitor.verifier_problem


def test_one_that_stops_answering_later_does_not_veto_with_its_old_answer():
    monitor = monitor_with(verifier := saying())
    assert watch(clip("smoke", 8), monitor) == []
    verifier.settle = lambda _: None
    assert len(watch(clip("smoke", 8, start=8), monitor)) == 1
