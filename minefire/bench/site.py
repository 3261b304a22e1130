"""A site on loopback for a node to watch: RTSP cameras and an MQTT broker, and ways to break them."""

import getpass
import json
import os
import resource
import shutil
import signal
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import DEVNULL

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from minefire.bench.node_load import free_port
from minefire.core.errors import MinefireError
from minefire.pipeline.processes.children import child_process

_START_SECONDS = 60


def require_programs() -> dict[str, str]:
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])  # Debian keeps mosquitto there.
    found = {name: shutil.which(name, path=path) or "" for name in ("ffmpeg", "mediamtx", "mosquitto")}
    if missing := [name for name, program in found.items() if not program]:
        raise MinefireError(f"This benchmark needs {' and '.join(missing)} on PATH.")
    return found


class Program:
    """A child process that can be stopped, hung and started again. With a `port`, `start` waits for it."""

    def __init__(self, command: Sequence[str], folder: Path, port: int | None = None) -> None:
        self._command, self._folder, self._port, self._stack = command, folder, port, ExitStack()

    def start(self) -> None:
        child = child_process(self._command, cwd=self._folder, stdout=DEVNULL, stderr=DEVNULL)
        self._process, deadline = self._stack.enter_context(child), time.monotonic() + _START_SECONDS
        while self._port and not _is_listening(self._port):
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise MinefireError(f"`{' '.join(self._command)}` did not start.")
            time.sleep(0.1)

    def stop(self) -> None:
        self._process.send_signal(signal.SIGCONT)
        self._process.terminate()
        self._stack.close()

    @contextmanager
    def stopped(self, hung: bool = False) -> Iterator[None]:
        """A hung program keeps its connections open, as a cut cable does."""
        self._process.send_signal(signal.SIGSTOP if hung else signal.SIGTERM)
        yield
        self.stop()
        self.start()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Site:
    """Cameras that send `clips` in a loop, and a subscriber that keeps each event's id in `received`."""

    def __init__(self, folder: Path, stack: ExitStack, clips: Sequence[Path], cameras: int) -> None:
        programs, rtsp, mqtt = require_programs(), free_port(), free_port()
        self.broker_url = f"mqtt://127.0.0.1:{mqtt}"
        self.sources = {f"camera-{index}": f"rtsp://127.0.0.1:{rtsp}/{index}" for index in range(cameras)}
        (folder / "mediamtx.yml").write_text(
            f"rtspAddress: 127.0.0.1:{rtsp}\nrtspTransports: [tcp]\npaths: {{all_others: {{}}}}\n"
            "rtmp: false\nhls: false\nwebrtc: false\nsrt: false\n"
        )
        (folder / "mosquitto.conf").write_text(
            f"listener {mqtt} 127.0.0.1\nallow_anonymous true\npersistence true\nuser {getpass.getuser()}\n"
        )
        self._server = Program([programs["mediamtx"], "mediamtx.yml"], folder, rtsp)
        self.broker = Program([programs["mosquitto"], "-c", "mosquitto.conf"], folder, mqtt)
        send = [programs["ffmpeg"], "-re", "-stream_loop", "-1", "-i"]
        copy = ["-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp"]
        self.cameras = [
            Program([*send, str(clips[index % len(clips)]), *copy, url], folder)
            for index, url in enumerate(self.sources.values())
        ]
        for program in (self._server, self.broker, *self.cameras):
            program.start()
            stack.callback(program.stop)

        self.received: set[str] = set()
        client = Client(CallbackAPIVersion.VERSION2, "control-room", clean_session=False)
        client.on_message = lambda _, __, message: self.received.add(json.loads(message.payload)["id"])
        client.reconnect_delay_set(1, 2)
        client.connect("127.0.0.1", mqtt)
        client.subscribe("minefire/+/events", qos=1)
        client.loop_start()
        stack.callback(client.loop_stop)
        stack.callback(client.disconnect)

    @contextmanager
    def network_down(self) -> Iterator[None]:
        with self._server.stopped():
            yield
        for camera in self.cameras:  # They ended with their connection.
            camera.stop()
            camera.start()


@contextmanager
def full_disk(pid: int) -> Iterator[None]:
    """Every write of that process to a file fails. A limit on file size does this without privileges."""
    _, hard = limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, hard))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
