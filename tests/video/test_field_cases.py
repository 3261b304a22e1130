"""Recordings made after public bug reports, through the released model."""

import pytest

from minefire.runtime.detector import Detector
from minefire.runtime.replay import replay


@pytest.mark.parametrize(
    ("case", "seconds", "skipped"),
    [
        ("clock-restart/clock-restart.ts", 19.8, []),
        ("gbk-title/gbk-title.avi", 7.8, []),
        ("one-bad-packet/damaged.mp4", 7.8, [5.4]),
        ("anamorphic/anamorphic.mp4", 7.8, []),
    ],
)
def test_the_fire_is_found(shared_data, case, seconds, skipped):
    detector = Detector.load(shared_data.parent / "released" / "8fc0689-nano")
    result = replay(detector, shared_data / "field-cases" / case)
    assert (result.seconds, [part.start_s for part in result.skipped]) == (seconds, skipped)
    assert result.alarms[0].start_s > seconds - 7.8
