"""Real servers on loopback, each on a free port. A missing program is a failure, never a skip.

with mlflow_server(tmp_path) as server:
    ...  # server.url; server.stop() and server.start() make an outage
"""

import contextlib
import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from http.server import ThreadingHTTPServer
from pathlib import Path

from minefire.core.telemetry import TELEMETRY_OFF

PATIENCE = 180  # Seconds. Only a failing test waits this long.


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=PATIENCE):
    """Polls `condition` and returns its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return value


def program(name):
    """The path of a program, which Debian may keep outside a user's PATH."""
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    assert path, f"this test needs the program `{name}` on PATH"
    return path


class Server:
    """A process group that is ready once `port` takes connections. It can be started again."""

    def __init__(self, command, folder, port, scheme="http", environment=None):
        self.command = [str(part) for part in command]
        self.folder = Path(folder)
        self.port = port
        self.url = f"{scheme}://127.0.0.1:{port}"
        self.environment = {**os.environ, **TELEMETRY_OFF, **(environment or {})}
        self.log_file = self.folder / f"server-{port}.log"
        self.process = None

    @property
    def log(self):
        return self.log_file.read_text(encoding="utf-8", errors="replace")

    def launch(self):
        """Starts the process without waiting for it."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def start(self):
        self.launch()
        wait_until(self._listens, f"{self.command[0]} to listen on port {self.port}")

    def stop(self, how=signal.SIGKILL):
        """Ends the whole process group, and returns the exit status."""
        if self.process is None:
            return None
        process, self.process = self.process, None
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, how)
        return process.wait(PATIENCE)

    def _listens(self):
        assert self.process.poll() is None, f"{self.command[0]} ended:\n{self.log[-4000:]}"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()


def mlflow_server(folder, admin_password=None, backend=None, options=(), environment=None):
    """With `admin_password` (12 characters or more), it wants basic auth; the user is `admin`."""
    port, folder = free_port(), Path(folder).resolve()
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", port]
    command += ["--workers", 1, "--backend-store-uri", backend or f"sqlite:///{folder / 'mlflow.db'}"]
    command += ["--artifacts-destination", folder / "artifacts", *options]
    variables = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **(environment or {})}
    if admin_password:
        command += ["--app-name", "basic-auth"]
        variables |= {"MLFLOW_AUTH_ADMIN_PASSWORD": admin_password, "MLFLOW_FLASK_SERVER_SECRET_KEY": "test"}
    return Server(command, folder, port, environment=variables)


def mosquitto(folder, acl=None):
    """Sessions outlast a stop by SIGTERM. `acl` is the text of the file `acl`, which SIGHUP reads again."""
    port, folder = free_port(), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "mosquitto.conf").write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\npersistence true\nuser {getpass.getuser()}\n"
        + ("acl_file acl\n" if acl else "")
    )
    (folder / "acl").write_text(acl or "")
    return Server([program("mosquitto"), "-c", "mosquitto.conf"], folder, port, "mqtt")


def mediamtx(folder, reader=("viewer", "camera-secret")):
    """An RTSP server. Anyone may publish; reading takes the name and password in `reader`."""
    port, folder = free_port(), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "mediamtx.yml").write_text(
        f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\n"
        "rtmp: false\nhls: false\nwebrtc: false\nsrt: false\n"
        "authInternalUsers:\n"
        "- {user: any, permissions: [{action: publish}]}\n"
        f"- {{user: {reader[0]}, pass: '{reader[1]}', permissions: [{{action: read}}]}}\n"
        "paths: {all_others: {}}\n"
    )
    return Server([program("mediamtx"), "mediamtx.yml"], folder, port, "rtsp")


@contextlib.contextmanager
def http_server(handler):
    """Serves from a thread of this process, and yields the address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def rtsp_camera(video, url):
    """Plays `video` (H.264) to an RTSP server in a loop, at its own pace."""
    command = [program("ffmpeg"), "-v", "error", "-re", "-stream_loop", "-1", "-i", str(video)]
    command += ["-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", url]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
