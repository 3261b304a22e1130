"""Whole commands, from the start of the process to its end."""

import io
import logging
import sys
from pathlib import Path

from ruamel.yaml import YAML

from minefire.bench.comparison.context import Bench
from minefire.bench.comparison.processes import YOLO, peer_environment, peer_process, time_command
from minefire.bench.comparison.rows import Row
from minefire.bench.inputs import FRAME_SIZE, copy_images
from minefire.bench.node_load import MINEFIRE
from minefire.core.bundle import read_manifest
from minefire.pipeline.scaffold import make_workspace, profile_params
from minefire.runtime.detector import Detector
from minefire.runtime.engines import is_x86

log = logging.getLogger(__name__)

_FOLDER_IMAGES = 500


def _predict_row(bench: Bench, name: str, source: Path, shape: tuple[int, int]) -> Row:
    log.info("Timing %s.", name)
    detector = Detector.load(bench.bundle)
    kind = "openvino" if is_x86() and detector.engine.endswith("CPU") else "onnx"
    with peer_process(bench.scratch) as peer:
        model = peer("export", "yolo26n", len(detector.classes), shape, kind)
    ours = [*MINEFIRE, "predict", str(bench.bundle), str(source)]
    theirs = [*YOLO, "detect", "predict", f"model={model}", f"source={source}", f"imgsz={list(shape)}"]
    turns = [
        (
            time_command(ours, bench.scratch),
            time_command([*theirs, "save=False"], bench.scratch, **peer_environment(bench.scratch)),
        )
        for _ in range(bench.rounds)
    ]
    our_times, their_times = zip(*turns, strict=True)
    note = f"The peer is YOLO26n, exported as {kind}."
    return Row(name, "s", "lower", our_times, their_times, target_ratio=3, note=note)


def _finished_workspace(bench: Bench) -> Path:
    log.info("Running a small pipeline, to time the run after it.")
    folder, text = bench.scratch / "workspace", io.StringIO()
    params = YAML().load(profile_params("cpu", [str(bench.data)]))
    params["candidates"] = {"minefire-nano": {"image_size": 128, "minutes": 0.02}}
    params["export"]["precisions"] = ["fp32"]
    YAML().dump(params, text)
    make_workspace(folder, text.getvalue())
    _repro(folder)
    return folder


def _repro(workspace: Path) -> float:
    # A server named in the environment must not receive the benchmark's model.
    return time_command([sys.executable, "-m", "dvc", "repro"], workspace, MLFLOW_TRACKING_URI="")


def measure(bench: Bench) -> list[Row]:
    size, rounds = read_manifest(bench.bundle).preprocessing.size, range(bench.rounds)
    wide = (-(size * FRAME_SIZE[1] // FRAME_SIZE[0]) // 32 * -32, size)
    images = copy_images(bench.dataset.samples[:_FOLDER_IMAGES], bench.scratch / "folder")
    rows = [
        _predict_row(bench, f"predict on {len(images)} images", images[0].parent, (size, size)),
        _predict_row(bench, "predict on a 720p video", bench.clip, wide),
    ]
    for name, arguments, target in (
        ("--help", ["--help"], 0.3),
        ("predict on one image", ["predict", str(bench.bundle), str(images[0])], 1.5),
    ):
        times = [time_command([*MINEFIRE, *arguments], bench.scratch) for _ in rounds]
        rows.append(Row(name, "s", "lower", times, target=target))
    workspace = _finished_workspace(bench)
    times = [_repro(workspace) for _ in rounds]
    return [*rows, Row("dvc repro with nothing to do", "s", "lower", times, target=10)]
