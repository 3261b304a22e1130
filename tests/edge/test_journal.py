import sqlite3
import threading
from contextlib import closing

import numpy as np
import pytest

from minefire.core.errors import MinefireError
from minefire.edge.events import journal as journal_module
from minefire.edge.events.journal import Journal
from minefire.edge.events.problems import record_problems
from minefire.edge.events.recordings import Recorder
from minefire.edge.settings import RecordingSettings
from minefire.edge.status import Problem
from minefire.video.reader import read_frames


def reopened(folder):
    return Journal(folder / "events.db", "test", ["out"])


def drain(journal):
    messages = []
    while event := journal.next_for("out", lambda _: True, timeout=0):
        journal.delivered("out", event)
        messages.append(event.message)
    return messages


def test_what_was_not_delivered_is_there_after_a_restart_in_order(journal, tmp_path):
    first, second = journal.add("alarm_started", "1"), journal.add("alarm_started", "2")
    journal.delivered("out", first.event)
    journal.mark(second, "false")
    journal.mark(second, "false")
    journal.end(first, "ended")
    again = reopened(tmp_path)
    assert [(record.event, record.verdict) for record in again.still_open("alarm_started")] == [
        (second.event, "false")
    ]
    assert drain(again) == ["2", "Alarm marked false", "ended"]
    assert drain(reopened(tmp_path)) == []


@pytest.mark.parametrize("while_running", [False, True])
def test_a_damaged_database_is_set_aside(journal, tmp_path, while_running):
    journal.add("node_started", "before")
    (tmp_path / "events.db").write_bytes(b"rubbish" * 1000)
    journal = journal if while_running else reopened(tmp_path)
    journal.add("alarm_started", "after")
    journal.save()
    assert [warning.kind for warning in journal.warnings()] == ["damaged-events"]
    assert len(list(tmp_path.glob("events.damaged-*"))) == 1
    assert drain(reopened(tmp_path)) == ["before"] * while_running + ["after"]


def test_a_newer_database_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "events.db")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(MinefireError, match="format 2 is newer"):
        reopened(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["events.db"]


def test_a_flood_of_events_pushes_out_no_alarm_and_losses_are_told(journal, tmp_path, monkeypatch):
    for name, value in {"KEPT_OF_EACH_SORT": 3, "MAX_UNDELIVERED": 5, "_PRUNE_EVERY": 1}.items():
        monkeypatch.setattr(journal_module, name, value)
    journal.end(journal.add("alarm_started", "alarm"), "ended")
    for number in range(8):
        journal.add("model_changed", str(number))
    assert [warning.kind for warning in journal.warnings()] == ["lost-events"]
    assert drain(journal) == ["alarm", "4", "5", "6", "7"]
    journal.add("model_changed", "8")
    assert [record.event.message for record in reopened(tmp_path).records()] == ["alarm", "5", "6", "7", "8"]


def test_a_fault_is_told_once_and_outlasts_a_restart(journal, tmp_path):
    lost, covered = (Problem(kind=kind, message=kind, camera="belt") for kind in ("lost", "covered"))
    for _ in range(2):
        record_problems(journal, "fault_started", [lost])
    journal = reopened(tmp_path)
    record_problems(journal, "fault_started", [], undecided=["belt"])
    record_problems(journal, "fault_started", [covered])
    record_problems(journal, "fault_started", [])
    assert drain(journal) == ["lost", "covered", "Cleared: lost", "Cleared: covered"]


def record_alarm(journal, folder, max_megabytes=100):
    """An alarm at 1 s of a 3 s scene, whose grey level counts the frames."""
    settings = RecordingSettings(max_megabytes=max_megabytes, seconds_before=0.5, seconds_after=2)
    recorder, alarm = Recorder(folder, settings, journal), journal.add("alarm_started", "alarm")
    recent = recorder.recent_frames()
    for step in range(16):
        frame = np.full((90, 161, 3), step * 10, np.uint8)
        recent.add(step / 5, frame)
        if step == 5:
            recorder.record(alarm.event.id, 1, frame, recent)
    (stop := threading.Event()).set()
    recorder.run(stop)
    return alarm


def test_a_clip_shows_before_and_after(journal, tmp_path):
    alarm = record_alarm(journal, tmp_path / "recordings")
    frames = read_frames(tmp_path / "recordings" / f"{alarm.event.id}.mp4", fps=5)
    assert [round(frame.mean() / 10) for _, frame in frames] == list(range(3, 16))


def test_the_cap_takes_old_recordings_but_marked_ones_last(journal, tmp_path):
    folder = tmp_path / "recordings"
    marked = record_alarm(journal, folder)
    journal.mark(marked, "false")
    cap = sum(file.stat().st_size for file in folder.iterdir()) * 2.01 / 1e6
    newest = [record_alarm(journal, folder, cap) for _ in range(3)][-1]
    assert {file.stem for file in folder.iterdir()} == {marked.event.id, newest.event.id}
