"""Scores one candidate's bundle and writes its report."""

import json
import logging
import shutil

from minefire.core.files import write_atomically
from minefire.data.dataset import Dataset
from minefire.evaluation.report import evaluate_bundle
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import BUNDLES, DATASET_FILE, METRICS, MODELS, PLOTS, REPORTS

log = logging.getLogger(__name__)


def run(params: Params, model: str) -> None:
    history = json.loads((MODELS / model / "training.json").read_bytes())["history"]
    report = REPORTS / model
    metrics = evaluate_bundle(BUNDLES / model, Dataset.load(DATASET_FILE), history, report)
    scores = (
        f"{metrics[split].get('map50', 0):.3f} on {split}" for split in ("val", "test") if split in metrics
    )
    log.info("%s: mAP50 %s.", model, ", ".join(scores))
    # DVC's metrics and plots cannot lie inside another output.
    write_atomically(METRICS / f"{model}.json", (report / "metrics.json").read_bytes())
    (PLOTS / model).mkdir(parents=True, exist_ok=True)
    for name in ("losses.csv", "precision_recall.csv", "samples.jpg"):
        shutil.copyfile(report / "plots" / name, PLOTS / model / name)
