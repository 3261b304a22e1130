"""Scores one candidate's bundle and writes its report."""

import json
import shutil

from minefire.core.files import write_atomically
from minefire.data.dataset import Dataset
from minefire.evaluation.report import evaluate_bundle
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import BUNDLES, DATASET_FILE, METRICS, MODELS, PLOTS, REPORTS


def run(params: Params, model: str) -> None:
    history = json.loads((MODELS / model / "training.json").read_bytes())["history"]
    report = REPORTS / model
    evaluate_bundle(BUNDLES / model, Dataset.load(DATASET_FILE), history, report)
    # DVC's metrics and plots cannot lie inside another output.
    write_atomically(METRICS / f"{model}.json", (report / "metrics.json").read_bytes())
    (PLOTS / model).mkdir(parents=True, exist_ok=True)
    for name in ("losses.csv", "precision_recall.csv", "samples.jpg"):
        shutil.copyfile(report / "plots" / name, PLOTS / model / name)
