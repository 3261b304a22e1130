"""One bundle's report: metrics.json, errors.csv, plots/ and report.html."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from minefire.core.files import write_atomically
from minefire.core.images import write_jpeg
from minefire.data.dataset import Dataset
from minefire.evaluation import pictures
from minefire.evaluation.charts import History, loss_chart, precision_recall_chart
from minefire.evaluation.documents import write_csv, write_json, write_page
from minefire.evaluation.errors import error_rows
from minefire.evaluation.images import Evaluation, evaluate
from minefire.evaluation.latency import measure_latency
from minefire.metrics.average_precision import RECALL_STEPS
from minefire.metrics.scoring import Scores
from minefire.runtime.detector import Detector

Metrics = dict[str, dict[str, float]]


def evaluate_bundle(bundle: Path, dataset: Dataset, history: History, out: Path) -> Metrics:
    """Scores a bundle on `val` and `test` of the data set that it was trained on."""
    detector = Detector.load(bundle, bulk=True)
    splits = {"val": dataset.split("val"), "test": dataset.split("test")}
    evaluations = {name: evaluate(detector, samples) for name, samples in splits.items() if samples}
    return write_report(detector, evaluations, history, out)


def write_report(
    detector: Detector, evaluations: Mapping[str, Evaluation], history: History, out: Path, warning: str = ""
) -> Metrics:
    """Returns what metrics.json holds. The curves' data, errors and pictures come from the last split."""
    latency = measure_latency(detector)
    scores = {split: evaluation.scores for split, evaluation in evaluations.items()}
    metrics = {split: scored.as_dict() for split, scored in scores.items()}
    metrics["speed"] = {"latency_ms": latency, "fps": 1000 / latency}
    write_json(out / "metrics.json", metrics)

    split, last = list(evaluations.items())[-1]
    charts = {}
    if history:
        charts["losses"] = loss_chart(history)
        # `val_map50` is left out: most epochs have none, and DVC cannot plot an empty cell.
        losses = [{name: row[name] for name in row if name.startswith(("epoch", "loss"))} for row in history]
        write_csv(out / "plots/losses.csv", losses)
    if last.scores.curves:
        alike = {
            name: scored
            for name, scored in scores.items()
            if scored.curves.keys() >= last.scores.curves.keys()
        }
        charts["precision_recall"] = precision_recall_chart(dict(reversed(alike.items())))
    write_csv(out / "plots/precision_recall.csv", _curve_rows(last.scores))
    for name, png in charts.items():
        write_atomically(out / f"plots/{name}.png", png)

    write_csv(out / "errors.csv", error_rows(last))
    chosen = {
        "samples": pictures.random_images(last.samples, 8),
        "false_positives": pictures.worst_errors(last, "false_positive", 4),
        "misses": pictures.worst_errors(last, "miss", 12),
    }
    galleries = {name: [pictures.picture(last, image) for image in images] for name, images in chosen.items()}
    write_jpeg(out / "plots/samples.jpg", pictures.contact_sheet(galleries["samples"]))
    write_page(
        out / "report.html",
        "minefire.evaluation",
        "report.html.j2",
        detector=detector,
        scores=scores,
        sets={name: describe_images(evaluation) for name, evaluation in evaluations.items()},
        split=split,
        warning=warning,
        undetected=sum(len(each.boxes) > 0 and not len(last.shown(i)) for i, each in enumerate(last.samples)),
        latency=latency,
        charts=charts,
        galleries=galleries,
    )
    return metrics


def describe_images(evaluation: Evaluation) -> dict[str, Any]:
    samples = evaluation.samples
    return {
        "hash": Dataset(evaluation.classes, tuple(samples)).digest,
        "images": len(samples),
        "scenes": len({sample.scene for sample in samples}),
        "empty": sum(sample.is_negative for sample in samples),
        "sources": sorted({sample.source for sample in samples}),
    }


def _curve_rows(scores: Scores) -> list[dict[str, float]]:
    if not scores.curves:
        return []
    columns = {"recall": RECALL_STEPS, "precision": np.mean(list(scores.curves.values()), axis=0)}
    columns |= {f"precision_{name}": curve for name, curve in scores.curves.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
