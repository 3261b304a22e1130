"""How many cameras one node keeps up with."""

import logging

from minefire.bench.comparison.context import Bench
from minefire.bench.comparison.processes import cores
from minefire.bench.comparison.rows import Row
from minefire.bench.node_load import Load, measure_load

log = logging.getLogger(__name__)

_TARGET, _MOST_CAMERAS = 12, 64
_USABLE_SHARE, _STEP_DOWN = 0.8, 0.8
_ROUND_SECONDS = 5


def _try(bench: Bench, cameras: int) -> Load:
    log.info("Watching %d cameras.", cameras)
    return measure_load(bench.bundle, bench.clip, cameras, _ROUND_SECONDS * bench.rounds)


def _heaviest_load(bench: Bench) -> Load | None:
    """Estimates the limit from the target's load, then steps down until a real run keeps up."""
    first = _try(bench, _TARGET)
    cameras = int(min(_TARGET * _USABLE_SHARE * cores() / first.cores, _MOST_CAMERAS))
    if not first.keeps_up:
        cameras = min(cameras, _TARGET - 1)
    while cameras > (_TARGET if first.keeps_up else 0):
        if (load := _try(bench, cameras)).keeps_up:
            return load
        cameras = int(cameras * _STEP_DOWN)
    return first if first.keeps_up else None


def measure(bench: Bench) -> list[Row]:
    load = _heaviest_load(bench)
    note = load and (
        f"They take {load.cores:.1f} cores and {max(load.megabytes):.0f} MB. "
        f"Decoding's share is {load.decoding_share:.0%}, "
        f"and the p99 from frame to decision is within {load.decision_ms(0.99):.0f} ms."
    )
    cameras = [load.cameras if load else 0]
    return [Row("Cameras for one node", "", "higher", cameras, target=_TARGET, note=note or "")]
