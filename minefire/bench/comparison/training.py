"""Both trainers on the same network, images and batch size."""

import logging
from itertools import cycle, islice

import torch

from minefire.bench.comparison.context import Bench
from minefire.bench.comparison.processes import our_process, peer_process
from minefire.bench.comparison.rows import Row
from minefire.bench.inputs import write_yolo_set

log = logging.getLogger(__name__)

_SIZE, _BATCH_SIZE = 320, 16
_CPU_STEPS = {"yolo11n": 6, "yolov9m": 1}  # In an epoch, which is one round
_GPU_STEPS = 100


def _row(bench: Bench, name: str) -> Row:
    log.info("Training %s on both sides.", name)
    dataset, epochs = bench.dataset, bench.rounds + 1  # The first epoch warms up.
    count = _BATCH_SIZE * (_GPU_STEPS if torch.cuda.is_available() else _CPU_STEPS[name])
    boxed = [sample for sample in dataset.split("train") if len(sample.boxes)]
    train = list(islice(cycle(boxed[:: max(len(boxed) // count, 1)]), count))
    val = [next(sample for sample in dataset.split("val") if len(sample.boxes))]
    with our_process("minefire.bench.comparison.ours", bench.scratch) as call:
        ours = call("images_per_second", name, dataset, train + val, _SIZE, _BATCH_SIZE, epochs)
    data = write_yolo_set(train, val, dataset.classes, bench.scratch / f"set-{name}")
    with peer_process(bench.scratch) as call:
        theirs = [count / took for took in call("epoch_seconds", name, data, _SIZE, _BATCH_SIZE, epochs)]
    return Row(f"Training {name} at {_SIZE} px", "images/s", "higher", ours[1:], theirs[1:], target_ratio=2)


def measure(bench: Bench) -> list[Row]:
    return [_row(bench, name) for name in _CPU_STEPS]
