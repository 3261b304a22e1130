"""Trains, exports and scores one variant into a folder that is named by its content.

The folder holds `model/` (the trained weights), `bundle/` and `detections.npz`. It appears whole or
not at all and names no path, so workers can fill separate stores and copy them together.
"""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from minefire.core.bundle import Precision, read_manifest
from minefire.core.code_version import code_hash
from minefire.core.detections import Detections
from minefire.core.files import atomic_folder
from minefire.core.formats import refuse_newer_format
from minefire.data.dataset import Dataset
from minefire.evaluation.images import Evaluation, detect_all
from minefire.export.bundle import export_bundle
from minefire.metrics.scoring import score
from minefire.runtime.detector import Detector
from minefire.studies.plan import Variant
from minefire.studies.results import reported_split
from minefire.training.checkpoint import run_folder
from minefire.training.trainer import Listener, train

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
MODEL, BUNDLE, DETECTIONS = "model", "bundle", "detections.npz"


def precisions() -> tuple[Precision, ...]:
    """The papers time FP16 on a GPU. INT8 would blur what a row's one change did."""
    return ("fp32", "fp16") if torch.cuda.is_available() else ("fp32",)


def variant_folder(variant: Variant, dataset: Dataset, store: Path) -> Path:
    """Other data, settings or code give another folder. The table that asks for it plays no part."""
    identity = run_folder(store, variant.recipe, dataset).name + code_hash("studies.variant")
    return store / f"{variant.recipe.model}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


def run_variant(variant: Variant, dataset: Dataset, store: Path, listeners: Sequence[Listener] = ()) -> Path:
    folder = variant_folder(variant, dataset, store)
    if folder.exists():
        log.info("%s is already done.", variant.name)
        return folder
    trained = train(variant.recipe, dataset, store / "checkpoints", listeners)
    with atomic_folder(folder) as scratch:
        trained.save(scratch / MODEL)
        export_bundle(trained, dataset, scratch / BUNDLE, precisions())
        detections = detect_all(
            Detector.load(scratch / BUNDLE, bulk=True), dataset.split(reported_split(dataset))
        )
        np.savez(
            scratch / DETECTIONS,
            format_version=FORMAT_VERSION,
            counts=[len(found) for found in detections],
            boxes=np.concatenate([found.boxes for found in detections]),
            scores=np.concatenate([found.scores for found in detections]),
            class_ids=np.concatenate([found.class_ids for found in detections]),
        )
    return folder


def load_evaluation(folder: Path, dataset: Dataset) -> Evaluation:
    with np.load(folder / DETECTIONS) as stored:
        refuse_newer_format(int(stored["format_version"]), FORMAT_VERSION, folder)
        ends = stored["counts"].cumsum()[:-1]
        columns = [np.split(stored[name], ends) for name in ("boxes", "scores", "class_ids")]
    detections = [
        Detections(boxes, scores, ids, dataset.classes) for boxes, scores, ids in zip(*columns, strict=True)
    ]
    samples = dataset.split(reported_split(dataset))
    thresholds = read_manifest(folder / BUNDLE).thresholds
    return Evaluation(samples, detections, score(samples, detections, dataset.classes, thresholds))
