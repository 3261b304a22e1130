"""From a trained model to a bundle that holds only the precisions that are as accurate as FP32."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from minefire.core.bundle import Lineage, Manifest, Precision, Preprocessing, ShippedPrecision, describe_file
from minefire.core.bundle_folder import install_bundle, staging_folder
from minefire.core.code_version import code_version
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels, read_image
from minefire.core.letterbox import letterbox
from minefire.data.dataset import Dataset, Sample
from minefire.evaluation.images import detect_all
from minefire.export.graph import check_parity, export_onnx
from minefire.export.half import convert_to_fp16, overflows
from minefire.export.probes import choose_probes
from minefire.export.quantize import convert_to_int8
from minefire.metrics.scoring import Scores, score
from minefire.models.catalogue import training_code
from minefire.models.network import SIZE_MULTIPLE
from minefire.runtime.detector import Detector
from minefire.runtime.engines import OnnxRuntime, cpu_engine
from minefire.training.trained import TrainedModel

log = logging.getLogger(__name__)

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
    export = _Export(trained, dataset, staging_folder(out), tuple(quiet_classes))
    if "fp16" in precisions:
        export.add_fp16()
    if "int8" in precisions:
        export.add_int8()
    manifest = export.finish()
    install_bundle(export.folder, out)
    return manifest


class _Export:
    def __init__(
        self, trained: TrainedModel, dataset: Dataset, folder: Path, quiet_classes: tuple[str, ...]
    ) -> None:
        self.folder, self.dataset, self.val = folder, dataset, dataset.split("val")
        size = trained.recipe.image_size
        self.preprocessing = Preprocessing(size=size, multiple=SIZE_MULTIPLE)
        export_onnx(trained.network, size, self._file("fp32"))
        engine = cpu_engine(self._file("fp32"), bulk=True)
        self.check_frames = self._wide_and_tall_frames()
        check_parity(trained.network, engine, self.check_frames)

        self.draft = Manifest(
            model=trained.recipe.model,
            classes=trained.classes,
            quiet_classes=quiet_classes,
            preprocessing=self.preprocessing,
            thresholds=dict.fromkeys(trained.classes, 0.5),
            precisions={"fp32": ShippedPrecision(file=self._file("fp32").name, metrics={})},
            probes=[],
            files={self._file("fp32").name: describe_file(self._file("fp32"))},
            lineage=Lineage(
                data_hash=trained.data_hash,
                code_version=code_version(*training_code(trained.recipe.model), "export.bundle"),
                parameters=trained.recipe.model_dump(),
            ),
        )
        found = detect_all(Detector(folder, self.draft, "fp32", engine), self.val)
        self.scores: dict[Precision, Scores] = {"fp32": score(self.val, found, trained.classes)}
        self.draft = self.draft.model_copy(update={"thresholds": self.scores["fp32"].thresholds})
        self.detectors = [Detector(folder, self.draft, "fp32", engine)]

    def _file(self, precision: Precision) -> Path:
        return self.folder / f"model-{precision}.onnx"

    def _letterboxed(self, image: Pixels) -> Pixels:
        return letterbox(image, self.preprocessing.size, self.preprocessing.multiple).pixels

    def _wide_and_tall_frames(self) -> list[Pixels]:
        first, second = (read_image(sample.path) for sample in _evenly_spaced(self.val * 2, 2))
        return [
            self._letterboxed(first[: first.shape[1] * 9 // 16 + 1]),
            self._letterboxed(second[:, : second.shape[0] // 2 + 1]),
        ]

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
        self.detectors.append(detector)
        return None

    def add_fp16(self) -> None:
        convert_to_fp16(self._file("fp32"), self._file("fp16"))
        overflow = overflows(self._file("fp16"), self.check_frames)
        if rejection := _Rejection("it gives non-finite values") if overflow else self._validate("fp16"):
            log.warning("FP16 is not shipped: %s", rejection.cause)

    def add_int8(self) -> None:
        # The choice of calibration images moves mAP50 on a small `val` by about half of what is allowed.
        train = self.dataset.split("train")
        for first in range(min(_CALIBRATIONS, len(train))):
            samples = _evenly_spaced(train[first:], _CALIBRATION_IMAGES)
            frames = [
                self._letterboxed(read_image(sample.path, self.preprocessing.size)) for sample in samples
            ]
            convert_to_int8(self._file("fp32"), self._file("int8"), frames)
            if not (rejection := self._validate("int8")) or not rejection.is_marginal:
                break
        if rejection:
            log.warning("INT8 is not shipped: %s", rejection.cause)

    def finish(self) -> Manifest:
        # A node may have another engine than this machine has.
        on_onnx_runtime = [
            Detector(self.folder, self.draft, name, OnnxRuntime(self._file(name))) for name in self.scores
        ]
        probes = choose_probes(self.detectors + on_onnx_runtime)
        shipped = {
            precision: ShippedPrecision(file=self._file(precision).name, metrics=scores.as_dict())
            for precision, scores in self.scores.items()
        }
        names = [each.file for each in shipped.values()] + [probe.file for probe in probes]
        files = {name: describe_file(self.folder / name) for name in names}
        manifest = self.draft.model_copy(update={"precisions": shipped, "probes": probes, "files": files})
        manifest.save(self.folder)
        return manifest


def _evenly_spaced(samples: Sequence[Sample], count: int) -> Sequence[Sample]:
    return samples[:: max(len(samples) // count, 1)][:count]
