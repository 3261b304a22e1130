"""Fitting a rule and choosing its threshold, on traces whose truth is known."""

import numpy as np
import pytest

from minefire.calibration.fit import fit_rule, logits, out_of_fold_rules
from minefire.calibration.operating_point import choose_operating_point
from minefire.calibration.traces import Trace
from minefire.core.confirmation import SIGNS, Rule, logit

SECONDS = np.arange(3, 10, 0.2)
RULE = Rule(weights={"flicker": 10}, bias=-3, threshold=0.5)


def trace(kind, scene, *tracks, seconds=10):
    """Each track holds its signs steady."""
    rows = [(now, *(track.get(sign, 0) for sign in SIGNS)) for now in SECONDS for track in tracks]
    table = np.reshape(rows, (-1, 1 + len(SIGNS)))
    return Trace(scene, kind, scene, 0, seconds, False, {"fire": table, "smoke": table[:0]})


def scenes(count=20):
    """The detector is surer of lamps than of flames, and each fire has a lamp in view too."""
    rng = np.random.default_rng(0)
    for index in range(count):
        lamp = {
            "detector": rng.uniform(0.7, 1),
            "flicker": rng.uniform(0, 0.1),
            "lamp_shape": rng.uniform(0.5, 1),
        }
        flame = {"detector": rng.uniform(0.2, 0.8), "flicker": rng.uniform(0.5, 1)}
        yield trace("calm", f"calm {index}", lamp)
        yield trace("fire", f"fire {index}", flame, lamp)


def test_the_fit_finds_the_flame_among_a_fires_tracks_and_drops_a_misleading_sign():
    rule = fit_rule(list(scenes()), "fire", ("detector", "flicker", "lamp_shape"))
    assert rule.weights.keys() == {"flicker", "lamp_shape"}
    assert rule.weights["flicker"] > 0 > rule.weights["lamp_shape"]
    for each in scenes():
        assert (logits(rule, each.tables["fire"]).max() > 0) == (each.kind == "fire")


def test_a_scene_is_never_scored_by_a_rule_that_has_seen_it():
    odd = [trace("calm", "odd", {"billowing": 1, "flicker": 1}) for _ in range(3)]
    traces = [*scenes(), *odd, trace("fire", "odd", {"billowing": 1, "verifier": 1, "flicker": 1})]
    rules = out_of_fold_rules(traces, "fire", ("flicker", "verifier"))
    assert {rules[each].weights["verifier"] for each in odd} == {0}
    assert max(rule.weights.get("verifier", 0) for rule in rules.values()) > 0


def operating_point(calm, fires, hours, rate=0.25, start=0.5):
    """`calm` and `fires` are each clip's log-odds."""
    traces = [
        trace("calm", "", {"flicker": (each + 3) / 10}, seconds=hours * 3600 / len(calm)) for each in calm
    ]
    traces += [trace("fire", "", {"flicker": (each + 3) / 10}) for each in fires]
    return choose_operating_point(dict.fromkeys(traces, RULE), "fire", start, rate)


def test_a_looser_rate_gives_a_lower_threshold():
    strict, loose = (
        operating_point([2, 1.5, 0.2, -1], [5, 6, 6, 7], hours=1, rate=rate) for rate in (0.5, 2)
    )
    assert (strict.false_alarms, loose.false_alarms) == (0, 2)
    assert logit(strict.threshold) > 2 and 0.2 < logit(loose.threshold) < 1.5


def test_a_cloud_that_outscores_the_fires_is_left_to_alarm():
    point = operating_point([6.5, 1], [3, 4, 5, 5, 6], hours=1)
    assert (point.false_alarms, point.caught) == (1, 5)
    assert 1 < logit(point.threshold) < 3


@pytest.mark.parametrize(("hours", "threshold"), [(0.01, 0.8), (20, 0.5)])
def test_only_long_quiet_lowers_the_default_threshold(hours, threshold):
    assert operating_point([-2], [4], hours, start=0.8).threshold == threshold


def test_calm_clips_alone_cannot_raise_the_threshold():
    assert operating_point([5], [], hours=1, start=0.8).threshold == 0.8
