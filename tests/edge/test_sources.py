"""Each kind of camera and each way in which one fails, with real servers."""

import contextlib
import ssl
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import certifi
import numpy as np
import pytest

from minefire.core.images import encode_jpeg
from minefire.edge.cameras.stream import Stream
from minefire.edge.settings import CameraSettings
from minefire.video.reader import read_frames
from support.cameras import link_to, running, self_signed, states_until, watch_of
from support.servers import Server, free_port, http_server, mediamtx, program, rtsp_camera, wait_until

LOGIN = {"username": "viewer", "password": "camera-secret"}
SHAPE = (234, 416, 3)  # Of the generated clips


@pytest.fixture(scope="module")
def jpegs(fire_video):
    return [encode_jpeg(frame) for _, frame in read_frames(fire_video, 5)]


@pytest.fixture
def watching(bundle, journal, tmp_path):
    @contextlib.contextmanager
    def start(source, **settings):
        watch = watch_of(source, bundle, journal, tmp_path, **settings)
        watch.restart_clocks()
        with running(watch.stream.read, watch.run):
            yield watch

    return start


def serving(body, content_type="image/jpeg", has_length=True):
    """A handler that answers with `body()`: bytes, or parts that come over time."""

    class Camera(BaseHTTPRequestHandler):
        def do_GET(self):
            content = body()
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            if isinstance(content, bytes) and has_length:
                self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            with contextlib.suppress(OSError):
                for part in [content] if isinstance(content, bytes) else content:
                    self.wfile.write(part)

        def log_message(self, *_):
            pass

    return Camera


def encode(video, path, *options):
    command = [program("ffmpeg"), "-v", "error", "-i", video, "-preset", "ultrafast", *options, path]
    subprocess.run(command, check=True)
    return path


def first_answer(source, **settings):
    """The shape of a camera's first picture, or why there is none."""
    stream = Stream(CameraSettings(source=source, **settings))
    with running(stream.read):
        return wait_until(
            lambda: frame.pixels.shape if (frame := stream.newest(0)) else is_refused(stream), "an answer"
        )


def is_refused(stream):
    return stream.is_down and stream.last_packet_at < 0 and stream.error


def test_a_snapshot_address_is_polled_fast_enough_to_alarm(watching, jpegs):
    asked = []

    def snapshot():
        asked.append(time.monotonic())
        return jpegs[len(asked) % len(jpegs)]

    with http_server(serving(snapshot)) as url, watching(f"{url}/snapshot.jpg") as watch:
        wait_until(watch.alarms.status, "the alarm")
        wait_until(lambda: len(asked) > 20, "twenty polls")
        states_until(watch, "watching")
    assert min(np.diff(asked[10:])) < 0.5  # The shortest wait, which a busy machine leaves alone
    assert len(asked) <= 2 + watch.settings.fps * (asked[-1] - asked[0])


@pytest.mark.parametrize("path", ["a.jpg", "cgi-bin/snapshot.cgi?channel=1", "a%40d.jpg"])
@pytest.mark.parametrize("has_length", [True, False])
def test_a_snapshot_is_read_however_it_is_served(jpegs, path, has_length):
    with http_server(serving(lambda: jpegs[0], has_length=has_length)) as url:
        assert first_answer(f"{url}/{path}") == SHAPE


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["snapshot", "clip"])
def test_a_relay_that_sends_its_cache_again_is_frozen(watching, jpegs, calm_video, tmp_path, kind):
    cached = jpegs[0] if kind == "snapshot" else encode(calm_video, tmp_path / "a.ts").read_bytes()
    with http_server(serving(lambda: cached, "application/octet-stream")) as url, watching(url) as watch:
        states_until(watch, "frozen")


@pytest.mark.slow
def test_frames_six_seconds_apart_are_a_fault_until_they_come_faster(watching, jpegs):
    is_mended = threading.Event()

    def parts():
        for jpeg in jpegs * 100:
            yield b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
            time.sleep(0.2)
            is_mended.wait(5.8)

    with http_server(serving(parts, "multipart/x-mixed-replace; boundary=f")) as url, watching(url) as watch:
        states_until(watch, "too-slow")
        is_mended.set()
        states_until(watch, "watching")


@pytest.mark.slow
def test_a_thin_link_is_caught_up_with_and_a_cut_one_gives_no_late_frame(watching, fire_video, tmp_path):
    video = encode(
        fire_video, tmp_path / "a.mp4", "-g", "5", "-b:v", "400k", "-maxrate", "400k", "-bufsize", "400k"
    )
    with (
        mediamtx(tmp_path / "rtsp") as server,
        rtsp_camera(video, f"{server.url}/a"),
        link_to(server.port) as link,
        watching(f"rtsp://127.0.0.1:{link.port}/a", **LOGIN) as watch,
    ):
        states_until(watch, "watching")
        link.bytes_per_second = 10_000
        wait_until(lambda: (found := watch.warning(time.monotonic())) and found.kind == "lag", "the lag")
        states_until(watch, "too-slow")
        link.bytes_per_second = None
        states_until(watch, "watching")

        link.bytes_per_second, cut_at = 0, time.monotonic()
        wait_until(lambda: watch.stream.error == "no answer", "the timeout")
        # FFmpeg hands over its last packet at the timeout, which used to restart the camera's 8 s.
        assert watch.stream.last_packet_at < cut_at + 5
        assert watch.fault(time.monotonic())


@pytest.mark.slow
def test_a_camera_whose_key_frames_are_far_apart_is_starting_and_not_lost(watching, fire_video, tmp_path):
    video = encode(fire_video, tmp_path / "a.mp4", "-vf", "loop=2:1000", "-g", "1000", "-sc_threshold", "0")
    with mediamtx(tmp_path / "rtsp") as server, rtsp_camera(video, f"{server.url}/a"):
        wait_until(lambda: "is publishing" in server.log, "the camera")
        time.sleep(1)  # The first key frame has gone by, and the next comes 18 s after it.
        with watching(f"{server.url}/a", **LOGIN) as watch:
            assert states_until(watch, "watching") == ["starting", "watching"]


@contextlib.contextmanager
def https_camera(folder, certificate, key, jpeg, video):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), serving(lambda: jpeg)) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}/a.jpg"
        finally:
            server.shutdown()


@contextlib.contextmanager
def rtsps_camera(folder, certificate, key, jpeg, video):
    port, secure = free_port(), free_port()
    (folder / "mediamtx.yml").write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspsAddress: 127.0.0.1:{secure}\nrtspTransports: [tcp]\n"
        f"rtspEncryption: optional\nrtspServerCert: {certificate}\nrtspServerKey: {key}\n"
        "rtmp: false\nhls: false\nwebrtc: false\nsrt: false\npaths: {all_others: {}}\n"
    )
    with (
        Server([program("mediamtx"), "mediamtx.yml"], folder, secure, "rtsps") as server,
        rtsp_camera(encode(video, folder / "a.mp4", "-g", "2"), f"rtsp://127.0.0.1:{port}/a"),
    ):
        wait_until(lambda: "is publishing" in server.log, "the camera")
        yield f"{server.url}/a"


@pytest.mark.slow
@pytest.mark.parametrize("camera", [https_camera, rtsps_camera])
@pytest.mark.parametrize("name", ["IP:127.0.0.1", "DNS:another-camera"])
def test_a_certificate_must_be_trusted_and_name_the_camera(camera, name, jpegs, calm_video, tmp_path):
    certificate, key = self_signed(tmp_path, name)
    with camera(tmp_path, certificate, key, jpegs[0], calm_video) as url:
        assert "TLS failed" in first_answer(url)
        assert first_answer(url, verify=False) == SHAPE
        trusted = first_answer(url, ca_file=certificate)
        assert trusted == SHAPE if name.startswith("IP") else "TLS failed" in trusted


@pytest.mark.parametrize(("scheme", "verify"), [("rtsp", True), ("rtsps", False)])
def test_a_ca_file_that_would_not_be_used_is_refused(scheme, verify):
    with pytest.raises(ValueError, match="`ca_file` needs"):
        CameraSettings(source=f"{scheme}://127.0.0.1/a", ca_file=certifi.where(), verify=verify)


@pytest.mark.slow
def test_unplugging_a_usb_camera_does_not_end_the_process(tmp_path):
    here, library = Path(__file__).parent, tmp_path / "usb_camera.so"
    subprocess.run([program("cc"), "-shared", "-fPIC", "-o", library, here / "usb_camera.c"], check=True)
    script = """
from minefire.edge.cameras.stream import Stream
from minefire.edge.settings import CameraSettings
from minefire.edge.workers import Workers
import time
stream = Stream(CameraSettings(source="/dev/video-stand-in"))
Workers().start("read", stream.read)
for _ in range(2):
    while stream.error != "No such device":
        time.sleep(0.01)
    print(stream.newest(0).pixels.shape, flush=True)
    while stream.error == "No such device":
        time.sleep(0.01)
import os; os._exit(0)
"""
    command = ["env", f"LD_PRELOAD={library}", sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=180, check=False)
    assert (done.returncode, done.stdout.splitlines()) == (0, ["(48, 64, 3)"] * 2), done.stderr
