"""What each side learns in the same minutes from the same backbone, judged by one evaluator."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from minefire.bench.comparison.context import Bench
from minefire.bench.comparison.processes import Call, peer_process
from minefire.bench.comparison.rows import Row
from minefire.bench.inputs import copy_images, write_yolo_set
from minefire.core.bundle import Postprocessing, Precision
from minefire.core.detections import Detections
from minefire.core.errors import MinefireError
from minefire.data.dataset import Split
from minefire.evaluation.images import evaluate
from minefire.metrics.scoring import MIN_SCORE, score
from minefire.models.catalogue import NANO
from minefire.models.weights import locate_weights
from minefire.runtime.detector import Detector

log = logging.getLogger(__name__)

MetricValues = dict[str, float]


def _score_peer(bench: Bench, peer: Call, checkpoint: Path, split: Split) -> MetricValues:
    samples, classes = bench.dataset.split(split), bench.dataset.classes
    images = copy_images(samples, bench.scratch / f"score-{split}")
    found = peer("detect", checkpoint, images, NANO.recipe.image_size, MIN_SCORE, Postprocessing().nms_iou)
    detections = [Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int64), classes) for rows in found]
    return score(samples, detections, classes).as_dict()


def _metric(values: MetricValues, name: str, times: float = 1) -> Sequence[float]:
    return [times * values[name]] if name in values else []


def _int8_row(by_precision: dict[Precision, MetricValues]) -> Row:
    name = "mAP50 that INT8 loses on test"
    if "int8" not in by_precision:
        return Row(name, "", "lower", [], target=0.01, note="INT8 lost too much on val to be shipped.")
    exact, rounded = (by_precision[precision].get("map50", 0) for precision in ("fp32", "int8"))
    return Row(name, "", "lower", [exact - rounded], target=0.01)


def measure(bench: Bench) -> list[Row]:
    dataset, recipe = bench.dataset, NANO.recipe
    if not dataset.split("test"):
        raise MinefireError(f"{bench.data}: has no test split to compare accuracy on.")
    bundle, history = bench.trained
    shipped, test = Detector.load(bundle), dataset.split("test")
    by_precision = {
        precision: evaluate(Detector.load(bundle, precision=precision), test).scores.as_dict()
        for precision in shipped.manifest.precisions.keys() & {"fp32", "int8", shipped.precision}
    }
    ours = by_precision[shipped.precision]

    log.info("Training the matched peer for %g minutes.", bench.minutes)
    data = write_yolo_set(
        dataset.split("train"), dataset.split("val"), dataset.classes, bench.scratch / "set"
    )
    weights = str(locate_weights(recipe.weights))
    with peer_process(bench.scratch) as peer:
        checkpoint, seconds = peer(
            "train_matched", data, len(dataset.classes), weights, recipe.image_size, bench.minutes
        )
        theirs, their_val = (_score_peer(bench, peer, checkpoint, split) for split in ("test", "val"))

    level = their_val["map50"]
    reached = [epoch["seconds"] for epoch in history if epoch.get("val_map50", -1) >= level]
    return [
        Row(
            f"mAP50 on test after {bench.minutes:g} minutes",
            "",
            "higher",
            _metric(ours, "map50"),
            _metric(theirs, "map50"),
            target=0.42,
        ),
        Row(
            "Time to the peer's final mAP50",
            "s",
            "lower",
            reached[:1],
            [seconds],
            target_ratio=4,
            note=f"That is {level:.3f} on val.",
        ),
        Row(
            "Empty images that fire at 90% image recall",
            "%",
            "lower",
            _metric(ours, "false_alarms_at_90_recall", 100),
            _metric(theirs, "false_alarms_at_90_recall", 100),
            target=8,
        ),
        _int8_row(by_precision),
    ]
