"""A camera's alarms as events, on a clock of the test's own."""

import cv2
import pytest

from minefire.alarms.active import RESUME_SECONDS
from minefire.alarms.settings import AlarmSettings
from minefire.core.bundle import bundle_hash
from minefire.edge.cameras.alarms import CameraAlarms
from minefire.edge.events.journal import Journal
from minefire.edge.updates.model import Model
from minefire.video.reader import read_frames


class Scene:
    def __init__(self, bundle, journal, clear_seconds=1):
        self.model = Model.load("colour", bundle_hash(bundle), bundle, None, 1)
        self.alarms = CameraAlarms("belt", AlarmSettings(clear_seconds=clear_seconds), journal)
        self.seconds = 0

    def play(self, video, seconds, start=0, zoom=None):
        """`zoom` is a matrix that enlarges the fire."""
        frames = [frame for _, frame in read_frames(video, fps=5)]
        for step in range(start * 5, round((start + seconds) * 5)):
            frame, self.seconds = frames[step % len(frames)], self.seconds + 0.2
            frame = frame if zoom is None else cv2.warpAffine(frame, zoom, frame.shape[1::-1])
            self.alarms.expire_mute(self.seconds)
            self.alarms.update(self.seconds, frame, self.model)


def types(journal):
    return [record.event.type for record in journal.records()]


def test_a_mute_ends_the_alarm_and_expires(bundle, journal, fire_video):
    scene = Scene(bundle, journal)
    scene.play(fire_video, 6)
    scene.alarms.mute(scene.seconds, minutes=0.05, by="ann", reason="Welding")
    mute = scene.alarms.mute_status()
    assert (mute.by, mute.reason, mute.until) == (
        "ann",
        "Welding",
        journal.still_open("muted")[0].event.until,
    )
    scene.play(fire_video, 2.5)
    assert types(journal) == ["alarm_started", "muted", "alarm_ended"]
    scene.play(fire_video, 2)
    assert types(journal)[3:] == ["unmuted", "alarm_started"]


@pytest.mark.parametrize("still_burning", [True, False])
def test_an_alarm_stands_through_a_restart(bundle, journal, tmp_path, fire_video, calm_video, still_burning):
    Scene(bundle, journal).play(fire_video, 6)
    journal = Journal(tmp_path / "events.db", "test")
    scene = Scene(bundle, journal)
    assert [alarm.label for alarm in scene.alarms.status()] == ["fire"]
    scene.play(calm_video, 4)
    if still_burning:
        scene.play(fire_video, 6)
    assert types(journal) == ["alarm_started"]
    scene.play(calm_video, 4 if still_burning else RESUME_SECONDS)
    assert types(journal) == ["alarm_started", "alarm_ended"]


def test_a_second_fire_is_announced_though_the_first_was_marked_false(bundle, journal, two_fires):
    scene = Scene(bundle, journal, clear_seconds=60)
    scene.play(two_fires, 6)
    [first] = journal.still_open("alarm_started")
    journal.acknowledge(first)
    journal.mark(first, "false")
    scene.play(two_fires, 6, start=6)
    assert [(alarm.label, alarm.acknowledged) for alarm in scene.alarms.status()] == [
        ("fire", True),
        ("fire", False),
    ]


def test_growth_counts_from_the_acknowledged_size_also_after_a_restart(bundle, journal, tmp_path, fire_video):
    scene = Scene(bundle, journal)
    scene.play(fire_video, 6)
    [alarm] = journal.still_open("alarm_started")
    x1, y1, x2, y2 = alarm.event.detections[0].box

    def grown(times):
        return cv2.getRotationMatrix2D(((x1 + x2) / 2, (y1 + y2) / 2), 0, times**0.5)

    scene.play(fire_video, 6, zoom=grown(2.5))
    journal.acknowledge(alarm)
    scene.play(fire_video, 1, zoom=grown(2.5))
    journal = Journal(tmp_path / "events.db", "test")
    scene = Scene(bundle, journal)
    scene.play(fire_video, 12, zoom=grown(6))
    assert types(journal) == ["alarm_started", "alarm_acknowledged"]
    scene.play(fire_video, 12, zoom=grown(25))
    assert types(journal)[2:] == ["alarm_ended", "alarm_started"]
    assert "grown" in journal.records()[-1].event.reason
