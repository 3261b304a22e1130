"""Runs a real node on looped clips, and reads its load from its own /metrics."""

import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from minefire.bench.processes import MINEFIRE
from minefire.core.errors import MinefireError
from minefire.pipeline.processes.children import child_process

MAX_P99_MS, MIN_FPS = 250, 4.9
_WARM_UP_SECONDS, _SAMPLE_SECONDS = 10, 5

Metrics = dict[tuple[str, ...], float]


@dataclass(frozen=True)
class Load:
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


def _scrape(port: int) -> Metrics:
    page = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False, timeout=30).raise_for_status()
    samples = [sample for family in text_string_to_metric_families(page.text) for sample in family.samples]
    return {(each.name, *each.labels.values()): each.value for each in samples} | {
        ("seconds",): time.monotonic()
    }


def watch(bundle: Path, clips: Sequence[Path], cameras: int, seconds: float) -> Load:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    sources = {f"camera-{index}": str(clips[index % len(clips)]) for index in range(cameras)}
    with tempfile.TemporaryDirectory() as scratch:
        settings, log = Path(scratch, "node.yaml"), Path(scratch, "log")
        settings.write_text(json.dumps({"model": str(bundle.resolve()), "cameras": sources, "page": port}))
        command = [*MINEFIRE, "edge", "run", str(settings)]
        with log.open("wb") as output, child_process(command, stdout=output, stderr=subprocess.STDOUT):
            time.sleep(_WARM_UP_SECONDS)
            try:
                samples = [_scrape(port)]
                for _ in range(max(round(seconds / _SAMPLE_SECONDS), 1)):
                    time.sleep(_SAMPLE_SECONDS)
                    samples.append(_scrape(port))
            except httpx.HTTPError:
                raise MinefireError(f"The node does not answer:\n{log.read_text()[-2000:]}") from None
    return Load(cameras, samples)
