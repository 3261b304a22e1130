import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler

import numpy as np
import pytest

from minefire.edge.cameras.stream import Stream
from minefire.edge.settings import CameraSettings
from minefire.edge.shadow import Tally
from minefire.edge.updates.model import Model
from minefire.runtime.recording import write_video
from support.cameras import running, watch_of
from support.servers import free_port, http_server, wait_until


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
