"""From a trained model to a bundle that holds only the precisions that are as accurate as FP32."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from minefire.core.bundle import Lineage, Manifest, Precision, Preprocessing, ShippedPrecision, describe_file
from minefire.core.bundle_folder import install_bundle, staging_folder
from minefire.core.code_version import code_version
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels, read_image
from minefire.core.letterbox import letterbox
from minefire.core.settings import validated
from minefire.data.dataset import Dataset, Sample
from minefire.evaluation.images import detect_all
from minefire.export.graph import check_parity, export_onnx
from minefire.export.half import convert_to_fp16, overflows
from minefire.export.probes import choose_probes
from minefire.export.quantize import convert_to_int8
from minefire.metrics.operating_point import DEFAULT_THRESHOLD
from minefire.metrics.scoring import Scores, score
from minefire.models.catalogue import training_code
from minefire.models.network import SIZE_MULTIPLE
from minefire.runtime.detector import Detector
from minefire.runtime.engines import OnnxRuntime, cpu_engine
from minefire.training.trained import TrainedModel

log = logging.getLogger(__name__)

FP32_FILE = "model-fp32.onnx"
MAX_MAP50_LOSS = 0.01
_CALIBRATION_IMAGES, _CALIBRATIONS = 48, 3


class _Rejection(NamedTuple):
    cause: str
    is_marginal: bool = False


def export_bundle(
    trained: TrainedModel,
    dataset: Dataset,
    out: Path,
    precisions: Sequence[Precision] = ("fp32", "fp16", "int8"),
    quiet_classes: Sequence[str] = (),
) -> Manifest:
    """FP32 is always shipped: it sets the thresholds, on `val`, and the others are held to it.

    `quiet_classes` are detected but raise no alarm.
    """
    log.info("Exporting %s.", trained.recipe.model)
    folder, size = staging_folder(out), trained.recipe.image_size
    export_onnx(trained.network, size, folder / FP32_FILE)
    frames = wide_and_tall_frames(
        [read_image(each.path) for each in _evenly_spaced(dataset.split("val") * 2, 2)], size
    )
    check_parity(trained.network, cpu_engine(folder / FP32_FILE), frames)
    lineage = Lineage(
        data_hash=trained.data_hash,
        code_version=code_version(*training_code(trained.recipe.model), "export.bundle"),
        parameters=trained.recipe.model_dump(),
    )
    draft = draft_manifest(
        folder,
        trained.classes,
        model=trained.recipe.model,
        quiet_classes=quiet_classes,
        preprocessing=Preprocessing(size=size, multiple=SIZE_MULTIPLE),
        lineage=lineage,
    )
    manifest = complete_bundle(folder, draft, dataset, precisions)
    install_bundle(folder, out)
    return manifest


def wide_and_tall_frames(images: Sequence[Pixels], size: int, multiple: int = SIZE_MULTIPLE) -> list[Pixels]:
    """Letterboxed crops of two images, in shapes that the graph was not traced at."""
    wide, tall = images[0][: images[0].shape[1] * 9 // 16 + 1], images[1][:, : images[1].shape[0] // 2 + 1]
    return [letterbox(crop, size, multiple).pixels for crop in (wide, tall)]


def draft_manifest(folder: Path, classes: Sequence[str], **fields: Any) -> Manifest:
    """Describes `FP32_FILE` in `folder`, with default thresholds and no probes."""
    draft = {
        "classes": classes,
        "thresholds": dict.fromkeys(classes, DEFAULT_THRESHOLD),
        "precisions": {"fp32": ShippedPrecision(file=FP32_FILE, metrics={})},
        "probes": [],
        "files": {FP32_FILE: describe_file(folder / FP32_FILE)},
    }
    return validated(Manifest, draft | fields, fields["model"])


def complete_bundle(
    folder: Path, draft: Manifest, dataset: Dataset | None, precisions: Sequence[Precision]
) -> Manifest:
    """Adds probes and saves the manifest. With a `dataset`, it also chooses thresholds and precisions."""
    metrics: dict[Precision, dict[str, float]] = {"fp32": {}}
    if dataset:
        selection = _PrecisionSelection(folder, draft, dataset)
        if "fp16" in precisions:
            selection.add_fp16()
        if "int8" in precisions:
            selection.add_int8()
        draft, metrics = selection.draft, {name: each.as_dict() for name, each in selection.scores.items()}
    shipped = {name: ShippedPrecision(file=_file_name(name), metrics=metrics[name]) for name in metrics}
    # A node may have another engine than this machine has.
    detectors = [
        Detector(folder, draft, name, engine(folder / _file_name(name)))
        for engine in (cpu_engine, OnnxRuntime)
        for name in shipped
    ]
    probes = choose_probes(detectors)
    names = [each.file for each in shipped.values()] + [probe.file for probe in probes]
    files = {name: describe_file(folder / name) for name in names}
    manifest = draft.model_copy(update={"precisions": shipped, "probes": probes, "files": files})
    manifest.save(folder)
    return manifest


def _file_name(precision: Precision) -> str:
    return f"model-{precision}.onnx"


class _PrecisionSelection:
    def __init__(self, folder: Path, draft: Manifest, dataset: Dataset) -> None:
        self.folder, self.dataset, self.val = folder, dataset, dataset.split("val")
        detector = Detector(folder, draft, "fp32", cpu_engine(self._file("fp32"), bulk=True))
        fp32 = score(self.val, detect_all(detector, self.val), draft.classes)
        self.scores: dict[Precision, Scores] = {"fp32": fp32}
        self.draft = draft.model_copy(update={"thresholds": fp32.thresholds})

    def _file(self, precision: Precision) -> Path:
        return self.folder / _file_name(precision)

    def _frames(self, samples: Sequence[Sample], count: int) -> list[Pixels]:
        size, multiple = self.draft.preprocessing.size, self.draft.preprocessing.multiple
        images = (read_image(sample.path, size) for sample in _evenly_spaced(samples, count))
        return [letterbox(image, size, multiple).pixels for image in images]

    def _validate(self, precision: Precision) -> _Rejection | None:
        """Adds the precision to the bundle if it is as accurate as FP32, and otherwise says why not."""
        try:
            engine = cpu_engine(self._file(precision), bulk=True)
            detector = Detector(self.folder, self.draft, precision, engine)
            scores = score(
                self.val, detect_all(detector, self.val), self.draft.classes, self.draft.thresholds
            )
        except MinefireError as error:
            return _Rejection(str(error))
        loss = (self.scores["fp32"].map50 or 0) - (scores.map50 or 0)
        if loss > MAX_MAP50_LOSS:
            return _Rejection(f"it loses {loss:.3f} of mAP50 on val", is_marginal=loss < 2 * MAX_MAP50_LOSS)
        self.scores[precision] = scores
        return None

    def add_fp16(self) -> None:
        convert_to_fp16(self._file("fp32"), self._file("fp16"))
        overflow = overflows(self._file("fp16"), self._frames(self.val, 2))
        if rejection := _Rejection("it gives non-finite values") if overflow else self._validate("fp16"):
            log.warning("FP16 is not shipped: %s", rejection.cause)

    def add_int8(self) -> None:
        # The choice of calibration images moves mAP50 on a small `val` by about half of what is allowed.
        train = self.dataset.split("train") or self.val
        for first in range(min(_CALIBRATIONS, len(train))):
            convert_to_int8(
                self._file("fp32"), self._file("int8"), self._frames(train[first:], _CALIBRATION_IMAGES)
            )
            if not (rejection := self._validate("int8")) or not rejection.is_marginal:
                break
        if rejection:
            log.warning("INT8 is not shipped: %s", rejection.cause)


def _evenly_spaced(samples: Sequence[Sample], count: int) -> Sequence[Sample]:
    return samples[:: max(len(samples) // count, 1)][:count]
