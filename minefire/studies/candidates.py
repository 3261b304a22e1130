"""Compares finished bundles, such as a pipeline run's candidates. Needs no PyTorch."""

from collections.abc import Mapping
from pathlib import Path

from minefire.data.dataset import Dataset
from minefire.evaluation.images import evaluate
from minefire.evaluation.latency import RUNS
from minefire.evaluation.report import Metrics
from minefire.runtime.detector import Detector
from minefire.studies.report import write_comparison
from minefire.studies.results import RowResult, measure_inference, reported_split
from minefire.studies.tables import Table, TableRow


def compare_bundles(bundles: Mapping[str, Path], dataset: Dataset, out: Path) -> Metrics:
    """Sets each bundle against the one with the best mAP50. All were trained on `dataset`'s classes."""
    split = reported_split(dataset)
    results = {}
    for name, bundle in bundles.items():
        detector = Detector.load(bundle, bulk=True)
        evaluation = evaluate(detector, dataset.split(split))
        timing = measure_inference(detector, RUNS, cost={})
        results[name] = RowResult(name, [evaluation], timing, recipe=detector.manifest.lineage.parameters)
    best = max(results, key=lambda name: results[name].scores.get("map50", 0))
    rows = [TableRow(name, name, against=() if name == best else (best,)) for name in results]
    table = Table(
        "Candidates", "Promotion is decided on val, so the best row here need not be the champion.", rows
    )
    return write_comparison("Comparison of the candidates", [table], results, dataset, out)
