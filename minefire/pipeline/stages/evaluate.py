"""Scores one candidate's bundle on images and clips, and writes its reports."""

import json
import logging
import shutil

from minefire.core.files import write_atomically
from minefire.data.dataset import Dataset
from minefire.evaluation.clip_report import evaluate_clips
from minefire.evaluation.documents import write_json
from minefire.evaluation.report import evaluate_bundle
from minefire.pipeline.data import dataset_clips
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
    for split, on_clips in evaluate_clips(BUNDLES / model, list(dataset_clips().values()), report).items():
        metrics[f"{split}_clips"] = on_clips.as_dict()
        log.info("%s on %s clips: %s", model, split, " ".join(on_clips.summary()))
    write_json(report / "metrics.json", metrics)
    # DVC's metrics and plots cannot lie inside another output.
    write_atomically(METRICS / f"{model}.json", (report / "metrics.json").read_bytes())
    (PLOTS / model).mkdir(parents=True, exist_ok=True)
    for name in ("losses.csv", "precision_recall.csv", "samples.jpg"):
        shutil.copyfile(report / "plots" / name, PLOTS / model / name)
