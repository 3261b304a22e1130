"""Cameras that misbehave, on loopback, and one camera of a node to watch them."""

import contextlib
import socket
import subprocess
import threading
import time
from socketserver import BaseRequestHandler, ThreadingTCPServer

from minefire.edge.cameras.watch import Watch
from minefire.edge.events.recordings import Recorder
from minefire.edge.metrics import Metrics
from minefire.edge.settings import CameraSettings, RecordingSettings
from minefire.edge.updates.updater import Updater
from minefire.edge.workers import Workers
from support.servers import program, wait_until


@contextlib.contextmanager
def running(*works):
    workers = Workers()
    for work in works:
        workers.start("test", work)
    try:
        yield
        workers.check()
    finally:
        workers.stop(60)


def watch_of(source, bundle, journal, folder, **settings):
    updater = Updater(str(bundle), folder / "models")
    updater.poll()
    updater.swap(during_alarm=False)
    recorder = Recorder(folder / "recordings", RecordingSettings(), journal)
    camera = CameraSettings(source=str(source), **settings)
    return Watch("belt", camera, updater, journal, recorder, Metrics())


def states_until(watch, state):
    """Looks as a node's loop does, and returns each state that the camera went through."""
    states = []

    def look():
        now = time.monotonic()
        present = watch.status(now, watch.fault(now)).state
        states.extend([present] if states[-1:] != [present] else [])
        return present == state

    try:
        wait_until(look, state)
    except AssertionError as error:
        raise AssertionError(f"{error}, through {states}: {watch.stream.error}") from None
    return states


@contextlib.contextmanager
def link_to(port):
    """A TCP relay. Set `bytes_per_second` on it to thin the link, or to 0 to cut it without a word."""

    class Relay(BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as camera:
                threading.Thread(target=copy, args=(self.request, camera, False), daemon=True).start()
                copy(camera, self.request, True)

    def copy(source, target, is_limited):
        with contextlib.suppress(OSError):
            while data := source.recv(1000):
                while is_limited and link.bytes_per_second == 0:
                    time.sleep(0.1)
                if is_limited and (rate := link.bytes_per_second):
                    time.sleep(len(data) / rate)
                target.sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as link:
        link.daemon_threads, link.bytes_per_second, link.port = True, None, link.server_address[1]
        threading.Thread(target=link.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield link
        finally:
            link.bytes_per_second = None
            link.shutdown()


def self_signed(folder, name="IP:127.0.0.1"):
    """A camera's certificate and its key."""
    folder.mkdir(parents=True, exist_ok=True)
    certificate, key = folder / "camera.pem", folder / "camera.key"
    command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=camera"]
    command += ["-addext", f"subjectAltName={name}", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
