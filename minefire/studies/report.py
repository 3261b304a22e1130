"""The one report for studies and for a run's candidates: report.html, two CSV files and metrics.json."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minefire.data.dataset import Dataset
from minefire.evaluation import pictures
from minefire.evaluation.charts import precision_recall_chart
from minefire.evaluation.documents import write_csv, write_json, write_page
from minefire.evaluation.images import Evaluation
from minefire.evaluation.report import Metrics, describe_images
from minefire.metrics.bootstrap import DRAWS, Interval
from minefire.metrics.matching import match
from minefire.studies.charts import bar_chart, latency_chart
from minefire.studies.results import MIN_SCENES, RowResult, reported_split
from minefire.studies.slices import SLICES
from minefire.studies.tables import Table


class Diagram(NamedTuple):
    """An extra picture for the report, with its caption."""

    title: str
    explanation: str
    png: bytes


class Difference(NamedTuple):
    """One row's metrics minus another's, with confidence intervals."""

    row: str
    against: str
    intervals: dict[str, Interval]


def write_comparison(
    title: str,
    tables: Sequence[Table],
    results: Mapping[str, RowResult],
    dataset: Dataset,
    out: Path,
    diagrams: Sequence[Diagram] = (),
) -> Metrics:
    """Returns what metrics.json holds: each row's metrics."""
    split = reported_split(dataset)
    metrics = {name: _metrics(result) for name, result in results.items()}
    differences = {table.title: _differences(table, results) for table in tables}
    write_json(out / "metrics.json", metrics)
    write_csv(
        out / "results.csv",
        [
            {"table": table.title, "row": row.label, "variant": row.name, "split": split}
            | {"seeds_trained": len(results[row.name].evaluations)}
            | metrics[row.name]
            | {f"paper_other_data_{name}": value for name, value in row.paper.items()}
            for table in tables
            for row in table.rows
        ],
    )
    write_csv(
        out / "differences.csv",
        [
            {"table": table, "row": row, "against": against, "figure": name}
            | interval._asdict()
            | {"noise": interval.is_noise}
            for table, listed in differences.items()
            for row, against, intervals in listed
            for name, interval in intervals.items()
        ],
    )

    shown = {name: result.evaluations[0] for name, result in results.items() if result.evaluations}
    write_page(
        out / "report.html",
        "minefire.studies",
        "comparison.html.j2",
        title=title,
        tables=tables,
        results=results,
        differences=differences,
        charts={table.title: _charts(table, results) for table in tables},
        diagrams=diagrams,
        split=split,
        data_hash=dataset.digest,
        slices=SLICES,
        draws=DRAWS,
        min_scenes=MIN_SCENES,
        scored=_scored_images(shown) if shown else None,
    )
    return metrics


def _metrics(result: RowResult) -> dict[str, float]:
    as_scored = result.as_scored.metrics if result.as_scored else {}
    full_size = result.full_size.metrics if result.full_size else {}
    return result.scores | as_scored | {f"full_size_{name}": value for name, value in full_size.items()}


def _differences(table: Table, results: Mapping[str, RowResult]) -> list[Difference]:
    labels = {row.name: row.label for row in table.rows}
    return [
        Difference(row.label, labels[other], intervals)
        for row in table.rows
        for other in row.against
        if (intervals := results[row.name].against(results[other]))
    ]


def _charts(table: Table, results: Mapping[str, RowResult]) -> dict[str, bytes]:
    rows = {row.label: results[row.name] for row in table.rows if "map50" in results[row.name].scores}
    if not rows:
        return {}
    return {
        "Bars": bar_chart(rows),
        "Precision against recall": precision_recall_chart(
            {label: result.evaluations[0].scores for label, result in rows.items()}
        ),
        "Accuracy against latency": latency_chart(rows),
    }


def _scored_images(shown: Mapping[str, Evaluation]) -> dict[str, Any]:
    first = next(iter(shown.values()))
    hard = _hard_images(list(shown.values()))

    def drawn(evaluation: Evaluation, images: Sequence[int]) -> list[pictures.Picture]:
        return [pictures.picture(evaluation, image) for image in images]

    return {
        "set": describe_images(first),
        "classes": first.classes,
        "slice_sizes": {part.key: len(part.images(first.samples, first.classes)) for part in SLICES},
        "hard_titles": list(hard.values()),
        "hard": {name: drawn(run, list(hard)) for name, run in shown.items()},
        "false_positives": {
            name: drawn(run, pictures.worst_errors(run, "false_positive", 3)) for name, run in shown.items()
        },
        "misses": {name: drawn(run, pictures.worst_errors(run, "miss", 3)) for name, run in shown.items()},
    }


def _hard_images(evaluations: Sequence[Evaluation]) -> dict[int, str]:
    """Two images from each slice, with its title: those on which the models' recall differs most."""
    samples, classes = evaluations[0].samples, evaluations[0].classes
    boxes = np.array([len(sample.boxes) for sample in samples])
    recalls = np.array([_hits(evaluation) for evaluation in evaluations]) / np.maximum(boxes, 1)
    ranked = np.lexsort((recalls.mean(axis=0), -recalls.std(axis=0))).tolist()
    chosen: dict[int, str] = {}
    for part in SLICES:
        members = set(part.images(samples, classes)) - set(chosen)
        candidates = [image for image in ranked if image in members and boxes[image]]
        chosen |= dict.fromkeys(pictures.one_for_each_scene(samples, candidates, 2), part.title)
    return chosen


def _hits(evaluation: Evaluation) -> np.ndarray:
    """How many of each image's labels are found at the thresholds."""
    images = len(evaluation.samples)
    matches = match(
        evaluation.samples, [evaluation.shown(image) for image in range(images)], evaluation.classes
    )
    hit_images = [matched.images[matched.hits[:, 0]] for matched in matches.values()]
    return np.bincount(np.concatenate(hit_images), minlength=images)
