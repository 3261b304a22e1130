"""From labelled images and calm clips to a verifier's folder. It serves any detector of the same classes."""

import copy
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from minefire.core.bundle import Precision, Preprocessing, ShippedVerifier
from minefire.core.files import atomic_folder
from minefire.core.images import Pixels
from minefire.data.clips import Clip
from minefire.data.dataset import Dataset
from minefire.evaluation.images import detect_all
from minefire.export.graph import check_parity
from minefire.export.probes import choose_probes
from minefire.metrics.scoring import score
from minefire.runtime.engines import OnnxRuntime
from minefire.training.hardware import set_up_hardware
from minefire.verifier.examples import (
    calm_examples,
    choose_samples,
    image_examples,
    letterboxed,
    read_example,
)
from minefire.verifier.export import export_verifier, smooth_activations
from minefire.verifier.features import Features, compute_features, prune_features
from minefire.verifier.folder import TrainedVerifier
from minefire.verifier.head_training import train_head
from minefire.verifier.network import IMAGE_SIZE, DinoBackbone, VerifierHead, VerifierNetwork
from minefire.verifier.settings import VerifierSettings

log = logging.getLogger(__name__)

MAX_MAP50_LOSS = 0.02
_RATE, _FINE_TUNING_RATE = 4e-3, 2e-3
_CALM_REPEATS = 3
_FOLDS = 2
_CALIBRATION_IMAGES = 8


def train_verifier(dataset: Dataset, clips: Sequence[Clip], out: Path, settings: VerifierSettings) -> None:
    """Learns from the `train` split of both, and replaces the folder `out`."""
    torch.manual_seed(0)
    samples, hardware = choose_samples(dataset.split("train"), settings.max_images), set_up_hardware()
    log.info("Training the verifier on %s.", hardware)
    backbone = DinoBackbone(settings.weights).eval()
    extractor = copy.deepcopy(backbone).to(hardware.device, hardware.dtype)
    images = compute_features(extractor, image_examples(samples), hardware, "Image features")
    calm: dict[str, list[Features]] = {}
    for clip in clips:
        if (clip.kind, clip.split) == ("calm", "train"):
            examples = calm_examples(clip, samples, dataset.classes)
            calm.setdefault(clip.scene, []).extend(
                compute_features(extractor, examples, hardware, clip.path.name)
            )
    base = VerifierHead(len(dataset.classes))
    train_head(base, images, settings.epochs, _RATE, hardware)

    def network_without(scenes: Sequence[str]) -> VerifierNetwork:
        head = copy.deepcopy(base)
        if extra := [each for scene in calm if scene not in scenes for each in calm[scene]]:
            train_head(head, images + _CALM_REPEATS * extra, 1, _FINE_TUNING_RATE, hardware)
        return VerifierNetwork(backbone, head.cpu()).eval()

    spaced = np.linspace(0, len(samples) - 1, _CALIBRATION_IMAGES).astype(int)
    frames = [letterboxed(read_example(samples[index])).pixels for index in spaced]
    network = network_without(())
    smooth_activations(network, frames)
    with atomic_folder(out) as folder:
        trained = _ship(network, dataset, frames, folder)
        # The confirmation must be fitted on scores for scenes that are new to the verifier, as a node's are.
        held_out: dict[str, str] = {}
        for fold in range(min(_FOLDS, len(calm))):
            scenes, name = sorted(calm)[fold::_FOLDS], f"held-out-{fold}.onnx"
            export_verifier(network_without(scenes), trained.shipped.precision, frames, folder / name)
            held_out |= dict.fromkeys(scenes, name)
        trained.model_copy(update={"held_out": held_out}).save(folder)
    prune_features()


def _ship(
    network: VerifierNetwork, dataset: Dataset, frames: Sequence[Pixels], folder: Path
) -> TrainedVerifier:
    val = dataset.split("val")

    def exported(precision: Precision) -> TrainedVerifier:
        export_verifier(network, precision, frames, folder / f"verifier-{precision}.onnx")
        shipped = ShippedVerifier(
            file=f"verifier-{precision}.onnx",
            precision=precision,
            preprocessing=Preprocessing(size=IMAGE_SIZE, multiple=network.size_multiple),
            probes=[],
            metrics={},
            thresholds=dict.fromkeys(dataset.classes, 0.5),
        )
        draft = TrainedVerifier(classes=dataset.classes, shipped=shipped)
        scores = score(val, detect_all(draft.detector(folder), val), dataset.classes)
        return draft.with_shipped(metrics=scores.as_dict(), thresholds=scores.thresholds)

    full, small = exported("fp32"), exported("int8")
    check_parity(network, OnnxRuntime(folder / full.shipped.file), [frames[0][: IMAGE_SIZE // 2]])
    loss = full.shipped.metrics.get("map50", 0) - small.shipped.metrics.get("map50", 0)
    log.info("In INT8 the verifier's mAP50 on val changes by %+.3f.", -loss)
    kept, dropped = (small, full) if loss <= MAX_MAP50_LOSS else (full, small)
    (folder / dropped.shipped.file).unlink()
    engines = [kept.detector(folder), kept.detector(folder, engine=OnnxRuntime(folder / kept.shipped.file))]
    return kept.with_shipped(probes=choose_probes(engines, prefix="verifier-probe"))
