"""Runs and times each side in a process of its own, since both change its threads and allocator."""

import importlib
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from minefire.core.errors import MinefireError

YOLO = (sys.executable, "-P", "-m", "minefire.bench.comparison.peer")

_ROUND_SECONDS, _LEAST_CALLS = 0.5, 3

Call = Callable[..., Any]


def cores() -> int:
    return len(os.sched_getaffinity(0))


def peer_environment(scratch: Path) -> dict[str, str]:
    settings = scratch / "ultralytics-settings"
    (settings / "Ultralytics").mkdir(parents=True, exist_ok=True)
    # Unless it finds these, it tries to download them. Nothing here draws with them.
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):
        (settings / "Ultralytics" / font).touch()
    return {
        "YOLO_CONFIG_DIR": str(settings),
        "YOLO_VERBOSE": "false",
        "OMP_NUM_THREADS": str(cores()),
        "CI": "true",  # Keeps OpenVINO from sending telemetry.
    }


def _enter(folder: Path, environment: Mapping[str, str]) -> None:
    os.chdir(folder)
    os.environ.update(environment)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())


def _call(module: str, function: str, *arguments: Any) -> Any:
    return getattr(importlib.import_module(module), function)(*arguments)


@contextmanager
def _process(module: str, scratch: Path, environment: Mapping[str, str]) -> Iterator[Call]:
    with ProcessPoolExecutor(1, get_context("spawn"), _enter, (scratch, environment)) as pool:
        yield lambda function, *arguments: pool.submit(_call, module, function, *arguments).result()


@contextmanager
def our_process(module: str, scratch: Path) -> Iterator[Call]:
    """Yields a way to call the module's functions by name."""
    with _process(module, scratch, {}) as call:
        yield call


@contextmanager
def peer_process(scratch: Path) -> Iterator[Call]:
    """Yields a way to call the functions of `minefire.bench.comparison.peer` by name."""
    with _process("minefire.bench.comparison.peer", scratch, peer_environment(scratch)) as call:
        yield call


def time_command(command: Sequence[str | Path], folder: Path, **environment: str) -> float:
    """Seconds from the start of the process to its end."""
    start = time.perf_counter()
    ended = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if ended.returncode:
        raise MinefireError(f"`{' '.join(map(str, command))}` failed:\n{ended.stderr[-2000:]}")
    return time.perf_counter() - start


def median_ms(work: Callable[[], object]) -> float:
    """Times one call, the same way on both sides."""
    work()  # Warms the caches, which the other side has just used.
    times: list[float] = []
    while sum(times) < _ROUND_SECONDS or len(times) < _LEAST_CALLS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)
