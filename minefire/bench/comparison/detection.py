"""From a 720p frame to boxes. The two sides take turns, so that both see the same drift of the machine."""

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

from minefire.bench.comparison.context import Bench
from minefire.bench.comparison.processes import Call, median_ms, our_process, peer_process
from minefire.bench.comparison.rows import Row
from minefire.bench.inputs import camera_frame
from minefire.core.bundle import Preprocessing
from minefire.core.images import Pixels
from minefire.core.letterbox import letterbox
from minefire.runtime.detector import Detector
from minefire.runtime.engines import FRAMES_BEFORE_COMPILING, wait_for_compiles

log = logging.getLogger(__name__)

_SIZES = (320, 640)


def _warmed_up(detector: Detector, frame: Pixels, size: int) -> Detector:
    """Sets the input size, and runs frames until OpenVINO has compiled for it."""
    fitting = Preprocessing(size=size, multiple=detector.manifest.preprocessing.multiple)
    detector.manifest = detector.manifest.model_copy(update={"preprocessing": fitting})
    for _ in range(FRAMES_BEFORE_COMPILING):
        detector(frame)
    wait_for_compiles()
    return detector


def _time_both(bench: Bench, name: str, detector: Detector, frame: Pixels, peer: Call, target: float) -> Row:
    log.info("Timing %s.", name)
    turns = [(median_ms(partial(detector, frame)), peer("time_round")) for _ in range(bench.rounds)]
    ours, theirs = zip(*turns, strict=True)
    return Row(name, "ms", "lower", ours, theirs, target_ratio=target, note=f"Ours is {detector.engine}.")


def _nano_rows(bench: Bench, bundle: Path, frame: Pixels, size: int, peer: Call) -> list[Row]:
    detector = _warmed_up(Detector.load(bundle), frame, size)
    shape, classes = letterbox(frame, size, 32).pixels.shape[:2], len(detector.classes)
    where = f"at {shape[0]}×{shape[1]}"
    runtime = peer("prepare_fastest_runtime", peer("export", "yolo26n", classes, shape, "onnx"), frame, size)
    bare = _time_both(bench, f"Detector against YOLO26n {where}", detector, frame, peer, 2)
    peer("prepare_predict", "yolo11n", classes, frame, size)
    return [
        replace(bare, note=f"{bare.note} The peer's fastest is {runtime}."),
        _time_both(bench, f"Detector against YOLO11n's predict {where}", detector, frame, peer, 6),
    ]


def measure(bench: Bench) -> list[Row]:
    bundle, classes, full_size = bench.bundle, bench.dataset.classes, bench.scratch / "ppl-yolo-fc"
    frame = camera_frame(bench.dataset.split("val"))
    with our_process("minefire.bench.comparison.ours", bench.scratch) as call:
        call("untrained_bundle", "ppl-yolo-fc", classes, frame, full_size)
    with peer_process(bench.scratch) as peer:
        rows = [row for size in _SIZES for row in _nano_rows(bench, bundle, frame, size, peer)]
        detector = _warmed_up(Detector.load(full_size), frame, _SIZES[-1])
        peer("prepare_predict", "yolov9m", len(classes), frame, _SIZES[-1])
        return [*rows, _time_both(bench, "ppl-yolo-fc against YOLOv9m's predict", detector, frame, peer, 3)]
