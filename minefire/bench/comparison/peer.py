"""Ultralytics at its best. Import this only in the peer's own process, which Ultralytics changes.

Run as a program, it is the `yolo` command with every core in use.
"""

import time
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
from ruamel.yaml import YAML
from ultralytics import YOLO, settings
from ultralytics.cfg import entrypoint
from ultralytics.nn import tasks
from ultralytics.utils import torch_utils

from minefire.bench.comparison.processes import cores, median_ms
from minefire.core.images import Pixels

torch_utils.NUM_THREADS = cores()  # It would leave one core idle.
torch.set_flush_denormal(True)  # Untrained weights give tiny numbers, which some processors are slow on.
# Or it would report to the user's MLflow server, and to every other tracker that is installed.
settings.update({key: False for key, value in settings.items() if value is True})

_ON_GPU = torch.cuda.is_available()
_TRAINING = {"cache": "ram", "plots": False, "deterministic": False, "exist_ok": True, "amp": False}
# Or it would write into the checkout that it is installed in.
_TRAINING["project"] = str(Path.cwd() / "runs")
if _ON_GPU and torch.cuda.is_bf16_supported(including_emulation=False):
    _TRAINING["amp"] = "bf16"  # Its check for FP16 downloads a model.

_timed: list[Callable[[], object]] = []


def _matched_definition(weights: str, classes: int) -> Path:
    """YOLO11n's SPPF, neck and head on `minefire-nano`'s pretrained backbone."""
    from minefire.bench.comparison.peer_backbone import PeerBackbone

    tasks.TorchVision = PeerBackbone  # The one kind of layer in its definitions that gives several maps
    published = YAML(typ="safe").load((files("ultralytics") / "cfg/models/11/yolo11.yaml").read_bytes())
    backbone = [
        [-1, 1, "TorchVision", [PeerBackbone.channels[-1], repr(weights)]],  # It reads texts as literals.
        *([0, 1, "Index", [width, level]] for level, width in enumerate(PeerBackbone.channels)),
        [-1, 1, "SPPF", [1024, 5]],
    ]
    dropped = len(published["backbone"]) - len(backbone)
    renumbered = {-1: -1, 4: 1, 6: 2}  # Its neck reads strides 8 and 16 from layers 4 and 6.
    for layer in published["head"]:
        if isinstance(layer[0], list):
            layer[0] = [renumbered.get(source, source - dropped) for source in layer[0]]
    path = Path("matched-yolo11n.yaml")
    YAML(typ="safe").dump(published | {"nc": classes, "scale": "n", "backbone": backbone}, path)
    return path


def train_matched(data: Path, classes: int, weights: str, size: int, minutes: float) -> tuple[Path, float]:
    """Returns its best checkpoint, and the seconds that it trained for."""
    model, times = YOLO(_matched_definition(weights, classes)), []
    for event in ("on_train_start", "on_train_epoch_end"):
        model.add_callback(event, lambda _: times.append(time.monotonic()))
    # Scoring each epoch would cost it a tenth of its time, and in so short a run the last epoch is the best.
    model.train(data=data, imgsz=size, time=minutes / 60, val=False, close_mosaic=2, **_TRAINING)
    return model.trainer.best, times[-1] - times[0]


def detect(checkpoint: Path, images: list[Path], size: int, min_score: float, nms_iou: float) -> list[Any]:
    """For each image, rows of x1, y1, x2, y2, score and class."""
    model = YOLO(checkpoint)
    return [
        model(image, imgsz=size, conf=min_score, iou=nms_iou, max_det=100)[0].boxes.data.cpu().numpy()
        for image in images
    ]


def epoch_seconds(name: str, data: Path, size: int, batch_size: int, epochs: int) -> list[float]:
    model, times = YOLO(f"{name}.yaml"), []
    for event in ("on_train_epoch_start", "on_train_epoch_end"):
        model.add_callback(event, lambda _: times.append(time.monotonic()))
    model.train(
        data=data, imgsz=size, batch=batch_size, epochs=epochs, val=False, close_mosaic=0, **_TRAINING
    )
    return [end - start for start, end in zip(times[::2], times[1::2], strict=True)]


def _untrained(name: str, classes: int) -> Any:
    """It finds nothing, which spares it NMS."""
    model = YOLO(f"{name}.yaml")
    model.model = tasks.DetectionModel(f"{name}.yaml", nc=classes, verbose=False)
    model.model.args, model.model.task = {}, "detect"
    model.save(checkpoint := f"{name}-untrained.pt")
    return YOLO(checkpoint)


def export(name: str, classes: int, shape: tuple[int, int], kind: str) -> Path:
    """`kind` is one of its formats."""
    options = {"device": 0, "quantize": 16} if _ON_GPU else {}
    if kind == "onnx":
        options["simplify"] = False  # That needs another package, and the runtimes do the same on loading.
    made = Path(_untrained(name, classes).export(format=kind, imgsz=shape, **options))
    return made.rename(made.with_name(f"{shape[0]}x{shape[1]}-{made.name}")).absolute()


def prepare_predict(name: str, classes: int, frame: Pixels, size: int) -> None:
    options = {"quantize": 16} if _ON_GPU else {}
    _timed[:] = [partial(_untrained(name, classes), frame, imgsz=size, **options)]


def prepare_fastest_runtime(model: Path, frame: Pixels, size: int) -> str:
    """Returns the runtime's name."""
    from minefire.bench.comparison.peer_runtimes import ways_to_detect

    ways = ways_to_detect(model, frame, size, _ON_GPU)
    fastest = min(ways, key=lambda name: median_ms(ways[name]))
    _timed[:] = [ways[fastest]]
    return fastest


def time_round() -> float:
    """Median milliseconds of what was last prepared."""
    return median_ms(_timed[0])


if __name__ == "__main__":
    entrypoint()
