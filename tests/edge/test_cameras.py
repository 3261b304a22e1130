import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler

import numpy as np
import pytest

from minefire.alarms.settings import AlarmSettings
from minefire.core.bundle import bundle_hash
from minefire.edge.cameras.alarms import RECONFIRM_SECONDS, CameraAlarms
from minefire.edge.cameras.stream import Stream
from minefire.edge.cameras.watch import Watch
from minefire.edge.events.journal import Journal
from minefire.edge.events.recordings import Recorder
from minefire.edge.metrics import Metrics
from minefire.edge.settings import CameraSettings, RecordingSettings
from minefire.edge.shadow import Tally
from minefire.edge.updates.model import Model
from minefire.edge.updates.updater import Updater
from minefire.edge.workers import Workers
from minefire.runtime.recording import write_video
from minefire.video.reader import read_frames
from support.servers import free_port, http_server, wait_until


@contextmanager
def running(*works):
    workers = Workers()
    for work in works:
        workers.start("test", work)
    try:
        yield
        workers.check()
    finally:
        workers.stop(60)


class Scene:
    """Plays videos to a camera's alarms on a clock of its own."""

    def __init__(self, bundle, journal):
        self.model = Model.load("colour", bundle_hash(bundle), bundle, None, 1)
        self.alarms, self.seconds = CameraAlarms("belt", AlarmSettings(clear_seconds=1), journal), 0

    def play(self, video, seconds):
        frames = [frame for _, frame in read_frames(video, fps=5)]
        for step in range(round(seconds * 5)):
            frame, self.seconds = frames[step % len(frames)], self.seconds + 0.2
            self.alarms.expire_mute(self.seconds)
            detections = self.model.detect(frame, self.alarms.min_score(self.model))
            self.alarms.update(self.seconds, frame, detections, self.model)


def types(journal):
    return [record.event.type for record in journal.records()]


def test_a_mute_ends_the_alarm_and_expires(bundle, journal, fire_video):
    scene = Scene(bundle, journal)
    scene.play(fire_video, 6)
    scene.alarms.mute(scene.seconds, minutes=0.05)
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
    scene.play(calm_video, 4 if still_burning else RECONFIRM_SECONDS)
    assert types(journal) == ["alarm_started", "alarm_ended"]


def test_a_late_reader_gets_the_newest_frame_over_http(tmp_path):
    write_video(
        tmp_path / "a.mp4", [(step / 10, np.full((48, 64, 3), step * 20, np.uint8)) for step in range(10)]
    )
    stream, stop = None, threading.Event()

    class Once(SimpleHTTPRequestHandler):
        def do_GET(self):
            if stream.error == "the stream ended":
                stop.set()
                self.send_error(404)
            else:
                super().do_GET()

    with http_server(partial(Once, directory=tmp_path)) as url:
        stream = Stream(CameraSettings(source=f"{url}/a.mp4"))
        stream.read(stop)
    assert stream.newest(0).pixels.mean() == pytest.approx(180, abs=4)
    assert stream.newest(0) is None


def watch_of(source, bundle, journal, folder):
    updater = Updater(str(bundle), folder / "models")
    updater.poll()
    updater.swap(during_alarm=False)
    recorder = Recorder(folder / "recordings", RecordingSettings(), journal)
    return Watch("belt", CameraSettings(source=str(source)), updater, journal, recorder, Metrics())


def test_silence_is_a_fault_within_ten_seconds_and_shows_no_password(bundle, journal, tmp_path, monkeypatch):
    watch = watch_of(f"rtsp://viewer:hunter2@127.0.0.1:{free_port()}/1", bundle, journal, tmp_path)
    monkeypatch.setattr(watch, "is_stuck", lambda now: False)  # The clock below runs ahead of its thread.
    with running(watch.stream.read, watch.run):
        wait_until(lambda: "refused" in watch.stream.error, "the refusal")
        fault = watch.fault(time.monotonic() + 9)
    assert fault.kind == "lost"
    assert "hunter2" not in fault.message


def test_a_detector_that_hangs_is_a_fault(bundle, journal, tmp_path, calm_video, monkeypatch):
    watch = watch_of(calm_video, bundle, journal, tmp_path)
    entered, released = threading.Event(), threading.Event()
    detect = Model.detect

    def hang(*arguments):
        entered.set()
        released.wait()
        return detect(*arguments)

    monkeypatch.setattr(Model, "detect", hang)
    with running(watch.stream.read, watch.run):
        wait_until(entered.is_set, "the first frame")
        later = time.monotonic() + 9
        fault, is_stuck = watch.fault(later), watch.is_stuck(later)
        released.set()
    assert (fault.kind, is_stuck) == ("stalled", True)


def test_the_shadow_counts_each_episode_once():
    tally, fire = Tally(), {"fire"}
    for active, shadow in [(fire, ()), (fire, fire), ((), fire), ((), ()), ((), fire), ((), fire)]:
        tally.add_alarms("belt", set(active), set(shadow))
        tally.add_alarms("portal", {"smoke"}, set())
    assert {tuple(sorted(models)): count for models, count in tally.episodes.items()} == {
        ("active", "shadow"): 1,
        ("active",): 1,
        ("shadow",): 1,
    }
