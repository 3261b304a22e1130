"""`minefire serve` and its workers as real processes, and Prefect's API as a test needs it."""

import signal
import sys
import time
from contextlib import contextmanager

import httpx
import psutil

from support.servers import Server, wait_until

LONG = 1500  # Seconds that a whole flow run may take on a loaded machine


class Program(Server):
    """A minefire command that runs until it is stopped."""

    def __init__(self, arguments, folder, environment, log_name):
        super().__init__(
            [sys.executable, "-m", "minefire", *arguments], folder, log_name, environment=environment
        )

    def family(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def prefect_worker(self):
        children = psutil.Process(self.process.pid).children()
        return next(child for child in children if {"prefect", "worker"} <= set(child.cmdline()))

    def wait_for(self, condition, what):
        def checked():
            assert self.process.poll() is None, f"ended while waiting for {what}:\n{self.log[-6000:]}"
            return condition()

        return wait_until(checked, what, LONG)


@contextmanager
def running(arguments, folder, environment, log_name="serve"):
    program = Program(arguments, folder, environment, log_name)
    program.launch()
    try:
        yield program
    finally:
        program.stop(signal.SIGTERM)
        print(program.log[-20_000:])  # pytest shows it after a failure.


class Prefect:
    def __init__(self, port, password=None):
        self.url = f"http://127.0.0.1:{port}/api"
        self.auth = password and ("admin", password)

    def call(self, method, path, body=None):
        def answer():  # On SQLite the server is sometimes busy.
            reply = httpx.request(
                method, self.url + path, json=body, auth=self.auth, timeout=120, trust_env=False
            )
            return reply.status_code != 503 and reply

        reply = wait_until(answer, f"an answer to {path}").raise_for_status()
        return reply.json() if reply.content else None

    def deployment(self):
        return self.call("GET", "/deployments/name/minefire-retrain/minefire")

    def start_run(self, **parameters):
        path = f"/deployments/{self.deployment()['id']}/create_flow_run"
        return self.call("POST", path, {"parameters": parameters})["id"]

    def runs(self, flow="minefire-retrain"):
        return self.call(
            "POST",
            "/flow_runs/filter",
            {"flows": {"name": {"any_": [flow]}}, "sort": "EXPECTED_START_TIME_ASC", "limit": 6},
        )

    def ended(self, run_id):
        """Its final state, or None. It is slow on purpose, so that polling leaves the server some time."""
        time.sleep(2)
        state = self.call("GET", f"/flow_runs/{run_id}")["state"]
        return state if state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") else None

    def tasks(self, run_id):
        found = self.call("POST", "/task_runs/filter", {"flow_runs": {"id": {"any_": [run_id]}}})
        return {task["name"]: task for task in found}

    def log_of(self, task):
        found = self.call("POST", "/logs/filter", {"logs": {"task_run_id": {"any_": [task["id"]]}}})
        return "\n".join(line["message"] for line in found)
