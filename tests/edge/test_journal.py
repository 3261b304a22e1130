import sqlite3
import threading
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from minefire.core.errors import MinefireError
from minefire.edge.events import database, outbox
from minefire.edge.events import journal as journal_module
from minefire.edge.events.event import Query
from minefire.edge.events.journal import Journal
from minefire.edge.events.recordings import Recorder
from minefire.edge.settings import RecordingSettings
from minefire.edge.status import Problem
from minefire.video.reader import read_frames


def reopened(folder):
    return Journal(folder / "events.db", "test", ["out"])


def drain(journal):
    messages = []
    while event := journal.next_for("out", timeout=0):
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
    assert drain(reopened(tmp_path)) == ["after"] + ["before"] * while_running


def test_a_newer_database_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "events.db")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(MinefireError, match="format 3 is newer"):
        reopened(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["events.db"]


def messages(journal, **query):
    return [record.event.message for record in journal.records(Query(**query))]


def ended_alarm(journal, name, **details):
    record = journal.add("alarm_started", name, **details)
    journal.end(record, f"{name} ended")
    return record


@pytest.mark.parametrize("restarted", [False, True])
def test_active_alarms_go_first_and_each_alarms_events_stay_in_order(journal, tmp_path, restarted):
    known = journal.add("alarm_started", "known")
    assert drain(journal) == ["known"]
    journal.end(journal.add("fault_started", "fault"), "fault ended")
    old = ended_alarm(journal, "old")
    ended_alarm(journal, "recent")
    journal.end(known, "known ended")
    journal.acknowledge(journal.add("alarm_started", "live"))
    journal.mark(old, "false")
    assert drain(reopened(tmp_path) if restarted else journal) == [
        *("known ended", "live", "Alarm acknowledged"),
        *("recent", "recent ended", "old", "old ended", "Alarm marked false"),
        *("fault", "fault ended"),
    ]


def test_an_end_waits_for_its_refused_start(journal):
    alarm = ended_alarm(journal, "alarm")
    journal.add("model_changed", "other")
    journal.refused("out", alarm.event, "no")
    assert drain(journal) == ["other"]


def test_an_overflow_drops_a_start_only_with_its_end_and_alarms_last(journal, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_UNDELIVERED", 5)
    known = journal.add("fault_started", "known")
    drain(journal)
    journal.end(known, "known ended")
    for name in "abc":
        ended_alarm(journal, name)
    for number in range(8):
        journal.end(journal.add("warning_started", str(number)), f"{number} ended")
    assert [warning.kind for warning in journal.warnings()] == ["lost-events"]
    assert drain(journal) == ["c", "c ended", "known ended", "7", "7 ended"]
    assert len(journal.records()) == 24


def test_ended_alarms_wait_for_acknowledgement_however_many(tmp_path, monkeypatch):
    monkeypatch.setattr(journal_module, "MAX_ENDED_LISTED", 2)
    journal = Journal(tmp_path / "events.db", "test")
    alarms = [ended_alarm(journal, name) for name in "abcd"]
    journal.acknowledge(seen := journal.add("alarm_started", "seen"))
    journal.end(seen, "ended")

    def listed():
        records, count = journal.ended_unacknowledged()
        return "".join(record.event.message for record in records), count

    assert listed() == ("dc", 4)
    journal = Journal(tmp_path / "events.db", "test")
    assert listed() == ("dc", 4)
    for index, expected in [(3, ("cb", 3)), (3, ("cb", 3)), (0, ("cb", 2)), (1, ("c", 1)), (2, ("", 0))]:
        journal.acknowledge(alarms[index])
        assert listed() == expected


def test_who_did_what_is_kept_and_a_mark_can_be_cleared(journal, tmp_path):
    alarm = ended_alarm(journal, "alarm")
    journal.acknowledge(alarm, "ann")
    journal.acknowledge(alarm, "bo")
    journal.mark(alarm, "false", "bo")
    stored = reopened(tmp_path).get(alarm.event.id)
    assert (stored.acknowledged_by, stored.verdict, stored.marked_by) == ("ann", "false", "bo")
    journal.mark(alarm, None, "cy")
    stored, _, *actions = reopened(tmp_path).records()
    assert (stored.verdict, stored.marked_by) == (None, None)
    assert [(r.event.by, r.event.verdict) for r in actions] == [("ann", None), ("bo", "false"), ("cy", None)]


@pytest.mark.parametrize("has_disk", [True, False])
def test_records_are_found_by_camera_date_and_state(tmp_path, has_disk):
    (tmp_path / "file").touch()
    journal = Journal(tmp_path / ("folder" if has_disk else "file") / "events.db", "test")
    days = [datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2, 3)]
    a, b, _ = (
        ended_alarm(journal, n, camera=c, time=t)
        for n, c, t in zip("abc", ["1", "o'2", "1"], days, strict=True)
    )
    journal.acknowledge(a)
    journal.mark(b, "false")
    journal.acknowledge(journal.add("alarm_started", "d", camera="1"))
    assert bool(journal.warnings()) != has_disk
    for query, expected in [
        ({"camera": "o'2"}, "b"),
        ({"since": days[1], "until": days[2]}, "b"),
        ({"state": "open"}, "bcd"),
        ({"state": "unacknowledged", "camera": "1"}, "c"),
        ({"state": "active"}, "d"),
        ({"state": "closed"}, "a"),
        ({"state": "false"}, "b"),
        ({"state": "unmarked", "limit": 2}, "cd"),
        ({"before": b.number}, "a"),
        ({"after": a.number, "limit": 2}, "bc"),
    ]:
        assert "".join(messages(journal, alarms_only=True, **query)) == expected, query


def test_history_is_kept_by_age_and_a_wrong_clock_takes_little(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "MAX_PROBLEM_EVENTS", 1)
    journal, now = Journal(tmp_path / "events.db", "test"), datetime.now(UTC)
    ended = journal.add("alarm_started", "unacknowledged", time=now - timedelta(500))
    for name, age in {"400": 400, "370": 370, "300": 300, "clock unset": 20_000}.items():
        journal.add("model_changed", name, time=now - timedelta(age))
    journal.end(ended, "ended")
    journal.end(journal.add("fault_started", "flap"), "last flap")
    kept = ["300", "clock unset", "ended", "last flap"]
    for expected in (["370", *kept], kept, kept):
        journal.prune(365)
        assert messages(journal) == ["unacknowledged", *expected]


def test_memory_does_not_grow_with_the_history(tmp_path, monkeypatch):
    journal = Journal(tmp_path / "events.db", "test")
    with monkeypatch.context() as patch:
        patch.setattr(journal, "save", lambda: None)  # One transaction, for speed
        for number in range(1500):
            ended_alarm(journal, str(number))
    journal.save()
    tracemalloc.start()
    journal = Journal(tmp_path / "events.db", "test")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1e6  # A record takes about 3 kB.
    assert len(messages(journal, alarms_only=True)) == journal.ended_unacknowledged()[1] == 1500


def test_a_fault_is_told_once_and_outlasts_a_restart(journal, tmp_path):
    lost, covered = (Problem(kind=kind, message=kind, camera="belt") for kind in ("lost", "covered"))
    for _ in range(2):
        journal.record_problems("fault_started", [lost])
    journal = reopened(tmp_path)
    journal.record_problems("fault_started", [], undecided=["belt"])
    journal.record_problems("fault_started", [covered])
    journal.record_problems("fault_started", [])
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
    assert recorder.listed(alarm).clip == "recording"
    (stop := threading.Event()).set()
    recorder.run(stop)
    journal.end(alarm, "ended")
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


def test_a_new_alarm_keeps_its_clip_when_marked_ones_fill_the_cap(journal, tmp_path):
    folder = tmp_path / "recordings"
    alarms = [record_alarm(journal, folder) for _ in range(2)]
    for alarm in alarms:
        journal.mark(alarm, "true")
    alarms.append(record_alarm(journal, folder, sum(file.stat().st_size for file in folder.iterdir()) / 1e6))
    recorder = Recorder(folder, RecordingSettings(), journal)
    assert [recorder.listed(alarm).clip for alarm in alarms] == ["lost", "saved", "saved"]
