from collections import Counter
from types import SimpleNamespace

import pytest

from minefire.bench.node_load import Load
from minefire.bench.soak import Soak, silent_gaps


def samples(story):
    """A sample each second: `a` analysed a frame, `.` did not, `F` shows a fault, and `?` gave no answer."""
    return [
        {
            ("seconds",): second,
            ("minefire_frames_total", "belt"): story[: second + 1].count("a"),
            ("minefire_camera_watching", "belt"): sign != "F",
            ("minefire_decision_seconds_count",): second,
            ("minefire_decision_seconds_bucket", "0.1"): second,
            ("process_resident_memory_bytes",): 5e8,
        }
        for second, sign in enumerate(story)
        if sign != "?"
    ]


@pytest.mark.parametrize(
    ("story", "longest"), [("aaaa", 1), ("a...FFFFFFFFaa", 4), ("a.....a", 6), ("a?????a", 6), ("aa.....", 5)]
)
def test_a_gap_ends_with_a_frame_or_a_fault(story, longest):
    assert max(silent_gaps(samples(story), "belt")) == longest


@pytest.mark.parametrize(
    ("story", "received", "missed"),
    [
        ("aa.......FFFaa", {"1", "2"}, []),
        ("aa..........aa", {"1", "2"}, ["no silent gap over 9 s"]),
        ("aaaaaa", {"1"}, ["every event is on the disk and reached the broker"]),
        ("aaaaaa", {"1", "2", "3"}, ["every event is on the disk and reached the broker"]),
    ],
)
def test_a_silent_gap_or_a_lost_event_misses_its_target(story, received, missed):
    events = [SimpleNamespace(id="1"), SimpleNamespace(id="2")]
    soak = Soak(Load(1, samples(story)), ["belt"], Counter(["camera off"]), events, received)
    assert [target for target, is_met in soak.targets().items() if not is_met] == missed
