"""The rule for whether a camera could alarm in time, on a clock of the test's own."""

from itertools import groupby

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minefire.edge.cameras.coverage import SILENCE_SECONDS, Coverage
from minefire.video.live import Lag


def verdicts(has_frame, seconds=120):
    """Whether coverage is enough at each eighth of a second."""
    coverage, seen = Coverage(0), []
    for now in (step / 8 for step in range(8 * seconds)):
        if has_frame(now):
            coverage.add_frame(now)
        seen.append(coverage.is_enough(now))
    return seen


@pytest.mark.parametrize(
    ("period", "burst"),
    [(0.25, 0), (1, 0), (1.25, 0), (30, 24)],
    ids=["4 fps", "1 fps", "0.8 fps", "hiccups"],
)
def test_enough_frames_are_never_a_fault(period, burst):
    assert all(verdicts(lambda now: now % period <= burst))


@pytest.mark.parametrize(("period", "burst"), [(3, 0), (5, 0), (6, 0), (7.5, 0), (20, 0), (7, 1), (9, 2)])
def test_frames_far_apart_or_in_short_bursts_are_one_lasting_fault(period, burst):
    seen = verdicts(lambda now: now % period <= burst)
    assert [enough for enough, _ in groupby(seen)] == [True, False]
    assert seen.index(False) / 8 <= 15


def test_silence_is_a_fault_after_eight_seconds_and_ends_after_four_of_frames():
    seen = verdicts(lambda now: not 10 < now < 30)
    assert (seen.index(False) / 8, seen.index(True, 8 * 20) / 8) == (18, 34)


@given(st.lists(st.floats(0, 20)))
def test_no_history_excuses_eight_seconds_of_silence(steps):
    coverage, now = Coverage(0), 0
    for step in steps:
        coverage.add_frame(now := now + step)
    assert not coverage.is_enough(now + SILENCE_SECONDS + 1e-6)


@pytest.mark.parametrize(("speed", "expected"), [(1, 0), (0.9998, 0), (1.0002, 0), (0.5, 43_200)])
def test_lag_grows_on_a_thin_link_and_not_with_a_drifting_clock(speed, expected):
    lag = Lag()
    lags = [lag.measure(1000 + now, now * speed) for now in range(0, 86_401, 10)]
    assert lags[-1] == pytest.approx(expected, rel=0.01, abs=0.01)
