"""Runs the parts of a benchmark in turn."""

import platform
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import torch

import minefire
from minefire.bench.comparison import accuracy, cameras, commands, detection, training
from minefire.bench.comparison.context import Bench
from minefire.bench.comparison.processes import cores
from minefire.bench.comparison.rows import Row
from minefire.core.bundle import verify_bundle
from minefire.data.prepare import load_dataset
from minefire.video.reader import read_frames

PARTS = {
    "accuracy": accuracy.measure,
    "training": training.measure,
    "detection": detection.measure,
    "commands": commands.measure,
    "cameras": cameras.measure,
}


def describe_machine() -> str:
    processor = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    card = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    return (
        f"{cores()} cores of {processor}, {card}; "
        f"minefire {minefire.__version__}, Ultralytics {version('ultralytics-opencv-headless')}"
    )


def run_bench(
    data: Path, parts: Sequence[str], minutes: float, rounds: int, bundle: Path | None, video: Path | None
) -> list[Row]:
    # Bad input is refused now, and not after twenty minutes of training.
    if bundle:
        verify_bundle(bundle := bundle.resolve())
    if video:
        next(read_frames(video))
    dataset = load_dataset(data := data.resolve())
    with tempfile.TemporaryDirectory(prefix="minefire-bench-") as scratch:
        bench = Bench(data, dataset, Path(scratch), minutes, rounds, video, bundle)
        return [row for name, measure in PARTS.items() if name in parts for row in measure(bench)]
