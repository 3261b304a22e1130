"""Runs a real node, and reads its load from its own /metrics."""

import json
import socket
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Any

import httpx
from prometheus_client.parser import text_string_to_metric_families

from minefire.core.errors import MinefireError
from minefire.pipeline.processes.children import child_process

MINEFIRE = (sys.executable, "-P", "-m", "minefire")
MAX_P99_MS, MIN_FPS = 250, 4.9
_WARM_UP_SECONDS, _SAMPLE_SECONDS, _PATIENCE_SECONDS = 10, 5, 120

Metrics = dict[tuple[str, ...], float]


@dataclass(frozen=True)
class Load:
    """A node's metrics over time."""

    cameras: int
    samples: list[Metrics]

    def grown(self, *key: str) -> float:
        return self.samples[-1][key] - self.samples[0][key]

    @property
    def fps(self) -> float:
        """Frames analysed each second, for each camera."""
        return self.grown("minefire_decision_seconds_count") / self.grown("seconds") / self.cameras

    @property
    def cores(self) -> float:
        return self.grown("process_cpu_seconds_total") / self.grown("seconds")

    @property
    def decoding_share(self) -> float:
        return self.grown("minefire_decode_cpu_seconds_total") / self.grown("process_cpu_seconds_total")

    @property
    def megabytes(self) -> list[float]:
        return [sample["process_resident_memory_bytes",] / 1e6 for sample in self.samples]

    @property
    def keeps_up(self) -> bool:
        return self.fps >= MIN_FPS and self.decision_ms(0.99) <= MAX_P99_MS

    def decision_ms(self, quantile: float) -> float:
        """The upper edge of the histogram's bucket that holds the quantile."""
        needed = quantile * self.grown("minefire_decision_seconds_count")
        buckets = [key for key in self.samples[-1] if key[0] == "minefire_decision_seconds_bucket"]
        return 1000 * min(float(key[1]) for key in buckets if self.grown(*key) >= needed)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class RunningNode:
    """`minefire edge run` in a process of its own, with its state in `folder`."""

    def __init__(self, folder: Path, stack: ExitStack, **settings: Any) -> None:
        port, file = free_port(), folder / "node.yaml"
        file.write_text(json.dumps({**settings, "page": port, "state": folder / "state"}, default=str))
        # Through a pipe, so that the log outlasts a failure of the node's disk.
        command, options = [*MINEFIRE, "edge", "run", str(file)], {"stdout": PIPE, "stderr": STDOUT}
        self.process = stack.enter_context(child_process(command, **options))
        self._log: deque[bytes] = deque(maxlen=20)
        threading.Thread(target=self._keep_log, daemon=True).start()
        self._http = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False))

    def metrics(self) -> Metrics | None:
        """None if it does not answer."""
        if self.process.poll() is not None:
            raise self._failure("has ended")
        try:
            page = self._http.get("/metrics").raise_for_status()
        except httpx.HTTPError:
            return None
        samples = [each for family in text_string_to_metric_families(page.text) for each in family.samples]
        values = {(each.name, *each.labels.values()): each.value for each in samples}
        return values | {("seconds",): time.monotonic()}

    def wait_for(self, condition: Callable[[Metrics], object], what: str) -> Metrics:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not ((metrics := self.metrics()) and condition(metrics)):
            if time.monotonic() > deadline:
                raise self._failure(f"did not {what} within {_PATIENCE_SECONDS} s")
            time.sleep(0.5)
        return metrics

    def _keep_log(self) -> None:
        with suppress(ValueError):  # The pipe is closed at the end.
            self._log.extend(self.process.stdout or ())

    def _failure(self, what: str) -> MinefireError:
        return MinefireError(f"The node {what}:\n{b''.join(list(self._log)).decode(errors='replace')}")


def measure_load(bundle: Path, clip: Path, cameras: int, seconds: float) -> Load:
    """Every camera plays `clip` from its file."""
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        sources = {f"camera-{index}": clip for index in range(cameras)}
        node, samples = RunningNode(Path(scratch), stack, model=bundle.resolve(), cameras=sources), []
        for pause in (_WARM_UP_SECONDS, *[_SAMPLE_SECONDS] * max(round(seconds / _SAMPLE_SECONDS), 1)):
            time.sleep(pause)
            samples.append(node.wait_for(bool, "answer"))
    return Load(cameras, samples)
