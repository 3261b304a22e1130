"""Compares finished bundles, such as a pipeline run's candidates. Needs no PyTorch."""

from collections.abc import Mapping
from pathlib import Path

from minefire.data.dataset import Dataset
from minefire.evaluation.images import evaluate
from minefire.evaluation.latency import RUNS
from minefire.evaluation.report import Metrics
from minefire.runtime.detector import Detector
from minefire.studies.outcome import Outcome, measure_footprint, reported_split
from minefire.studies.report import write_comparison
from minefire.studies.tables import Row, Table


def compare_bundles(bundles: Mapping[str, Path], dataset: Dataset, out: Path) -> Metrics:
    """Sets each bundle against the one with the best mAP50. All were trained on `dataset`'s classes."""
    split = reported_split(dataset)
    outcomes = {}
    for name, bundle in bundles.items():
        detector = Detector.load(bundle, bulk=True)
        evaluation = evaluate(detector, dataset.split(split))
        footprint = measure_footprint(detector, RUNS, cost={})
        outcomes[name] = Outcome(name, [evaluation], footprint, recipe=detector.manifest.lineage.parameters)
    best = max(outcomes, key=lambda name: outcomes[name].scores.get("map50", 0))
    rows = [Row(name, name, against=() if name == best else (best,)) for name in outcomes]
    table = Table(
        "Candidates", "Promotion is decided on val, so the best row here need not be the champion.", rows
    )
    return write_comparison("Comparison of the candidates", [table], outcomes, split, out)
