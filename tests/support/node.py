"""A real `minefire edge run`, driven through its HTTP API."""

import json
import signal
import ssl
import sys

import httpx
from pymodbus.client import ModbusTcpClient

from minefire.data.demo.clips import demo_clip
from minefire.runtime.recording import write_video
from support.servers import Server, free_port, wait_until


def demo_video(path, kind, seconds=6, seed=0):
    """A generated clip. `colour_bundle` alarms on "fire" and stays quiet on "empty"."""
    write_video(path, ((at, pixels) for at, pixels, _ in demo_clip(kind, seconds=seconds, seed=seed)))
    return path


class RunningNode(Server):
    def __init__(self, folder, environment, settings):
        page = {"port": free_port(), **settings.get("page", {})}
        command = [sys.executable, "-m", "minefire", "edge", "run", "node.yaml"]
        super().__init__(
            command, folder, page["port"], "https" if "certificate" in page else "http", environment
        )
        self.settings = {"name": "test", "recordings": {"seconds_after": 1}, **settings, "page": page}
        self.auth = ("operator", page["password"]) if "password" in page else None
        trust = ssl.create_default_context(cafile=page.get("certificate"))
        self.http = httpx.Client(
            base_url=self.url, auth=self.auth, verify=trust, timeout=120, trust_env=False
        )

    def launch(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self._write_settings()
        super().launch()

    def reload(self, **changes):
        self.settings |= changes
        self._write_settings()
        self.process.send_signal(signal.SIGHUP)

    def _write_settings(self):
        (self.folder / "node.yaml").write_text(json.dumps(self.settings, default=str))

    def registers(self, count=7):
        with ModbusTcpClient("127.0.0.1", port=self.settings["modbus"], timeout=120) as plc:
            return plc.read_holding_registers(0, count=count).registers

    def wait_for_warning(self, kind):
        """Returns its message."""
        return self.wait_for(
            lambda: [warning for warning in self.status()["warnings"] if warning["kind"] == kind], kind
        )[0]["message"]

    def get(self, path):
        """A node that the machine has starved of time says 503 until it has caught up."""

        def reply():
            response = self.http.get(path)
            return response.status_code != 503 and response

        return wait_until(reply, f"an answer to {path}").raise_for_status()

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status()

    def status(self):
        return self.get("/api/status").json()

    def events(self, type=None, **fields):
        """Oldest first."""
        wanted = {"type": type, **fields} if type else fields
        records = self.get("/api/events?limit=100000").json()["records"]
        return [record["event"] for record in records[::-1] if wanted.items() <= record["event"].items()]

    def mark(self, event_id, verdict):
        self.post(f"/api/alarms/{event_id}/mark", verdict=verdict)

    def wait_for(self, condition, what):
        try:
            return wait_until(condition, what)
        except (AssertionError, httpx.TransportError) as error:
            raise AssertionError(f"{error}\nThe node's log:\n{self.log[-4000:]}") from error

    def wait_for_event(self, type, **fields):
        return self.wait_for(lambda: self.events(type, **fields), f"{type} {fields}")[-1]

    def wait_for_clip(self, event_id):
        return self.wait_for(lambda: self.http.get(f"/api/alarms/{event_id}/clip.mp4").is_success, "the clip")

    def wait_for_model(self, bundle_hash):
        self.wait_for(lambda: self.status()["model"]["bundle_hash"] == bundle_hash, f"model {bundle_hash}")

    def wait_until_watching(self):
        self.wait_for(lambda: self.http.get("/healthz").is_success, "every camera to be watched")

    def __exit__(self, *_):
        self.http.close()
        self.stop()


def running_node(folder, environment=None, **settings):
    """For a `with` block. `settings` are the keys of the node's file; video files play in a loop."""
    return RunningNode(folder, environment, settings)
