"""Completes an exported bundle with what turns its boxes into alarms."""

import logging
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from minefire.calibration.confirmation import fit_confirmation
from minefire.calibration.settings import ConfirmationSettings
from minefire.core.bundle import Manifest, describe_file
from minefire.core.errors import MinefireError
from minefire.core.files import atomic_file
from minefire.data.clips import Clip
from minefire.data.dataset import Dataset
from minefire.evaluation.images import detect_all
from minefire.metrics.scoring import score
from minefire.runtime.detector import Detector
from minefire.runtime.verifier import VerifiedDetector
from minefire.verifier.folder import TrainedVerifier

log = logging.getLogger(__name__)

LEAST_MAP50_SHARE = 0.6  # Of the detector's. A weaker verifier would hold back real fires.


def add_alarm_model(
    bundle: Path,
    dataset: Dataset,
    clips: Sequence[Clip],
    verifier: Path | None,
    settings: ConfirmationSettings,
) -> Manifest:
    """Adds the verifier in the folder `verifier`, if any, and a confirmation. It never reads `test`."""
    detector = Detector.load(bundle, bulk=True)
    trained = TrainedVerifier.load(verifier) if verifier else None
    if trained and not _is_fit_to_verify(trained, detector.manifest):
        trained = None

    @cache
    def load(file: str | None) -> Detector | None:
        return trained.detector(verifier, file) if trained and verifier else None

    if trained and verifier:
        detector.manifest = _with_verifier(detector, trained, verifier, dataset)
    held_out = trained.held_out if trained else {}
    confirmation = fit_confirmation(detector, lambda scene: load(held_out.get(scene or "")), clips, settings)
    manifest = detector.manifest.model_copy(update={"confirmation": confirmation})
    manifest.save(bundle)
    return manifest


def _is_fit_to_verify(trained: TrainedVerifier, manifest: Manifest) -> bool:
    own, detectors = (each.metrics.get("map50", 0) for each in (trained.shipped, manifest.precisions["fp32"]))
    if own < LEAST_MAP50_SHARE * detectors:
        log.warning(
            "The verifier is left out: its mAP50 on val is %.3f, and the detector's %.3f.", own, detectors
        )
    return own >= LEAST_MAP50_SHARE * detectors


def _with_verifier(detector: Detector, trained: TrainedVerifier, folder: Path, dataset: Dataset) -> Manifest:
    """Copies its files, and chooses on `val` the thresholds for the boxes of both models together."""
    if trained.classes != detector.classes:
        raise MinefireError(f"{folder}: was trained for other classes than {detector.folder}.")
    files = dict(detector.manifest.files)
    for name in {trained.shipped.file, *(probe.file for probe in trained.shipped.probes)}:
        with atomic_file(detector.folder / name) as scratch:
            shutil.copyfile(folder / name, scratch)
        files[name] = describe_file(detector.folder / name)
    detector.manifest = detector.manifest.model_copy(update={"verifier": trained.shipped})
    val = dataset.split("val")
    together = score(val, detect_all(VerifiedDetector(detector), val), detector.classes)
    shipped = trained.with_shipped(
        verified_thresholds=together.thresholds, verified_metrics=together.as_dict()
    ).shipped
    return detector.manifest.model_copy(update={"verifier": shipped, "files": dict(sorted(files.items()))})
