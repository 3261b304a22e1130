"""Finds fire and smoke in images with a bundle's model."""

import logging
from functools import cached_property
from pathlib import Path

import numpy as np

from minefire.core.boxes import box_iou
from minefire.core.bundle import Manifest, Precision, Probe, verify_bundle
from minefire.core.detections import Detection, Detections
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels, read_image
from minefire.core.letterbox import letterbox
from minefire.core.postprocess import postprocess
from minefire.runtime.engines import Engine, cpu_engine, cuda_engine
from minefire.runtime.locate import locate_bundle

log = logging.getLogger(__name__)

PROBE_IOU = 0.5
PROBE_SCORE_GAP = 0.15


class Detector:
    """Call it with a uint8 image in OpenCV's channel order. Threads may share one."""

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        precision: Precision,
        engine: Engine,
        threads: int | None = None,
    ) -> None:
        self.folder, self.manifest, self.precision = folder, manifest, precision
        self.classes = manifest.classes
        self.engine = f"{engine.name} {precision} on {engine.device}"
        self.bulk, self._engine, self._threads = engine.bulk, engine, threads
        self._thresholds = np.array([manifest.thresholds[name] for name in self.classes], np.float32)

    @classmethod
    def load(
        cls,
        bundle: str | Path,
        *,
        precision: Precision | None = None,
        threads: int | None = None,
        bulk: bool = False,
    ) -> "Detector":
        """`bundle` is a folder or `models:/NAME@ALIAS`. Its files are checked against their hashes.

        Runs FP16 on CUDA if that passes the probe frames, and otherwise INT8 on the CPU.
        FP32 stands in for a precision that the bundle does not ship.
        With `bulk`, calls from several threads run side by side: more images a second, but each one later.
        """
        folder = locate_bundle(bundle)
        manifest = verify_bundle(folder)
        if precision and precision not in manifest.precisions:
            raise MinefireError(f"{folder}: has no {precision} model, only {', '.join(manifest.precisions)}.")

        def choose(preferred: Precision) -> tuple[Precision, Path]:
            chosen = precision or (preferred if preferred in manifest.precisions else "fp32")
            return chosen, folder / manifest.precisions[chosen].file

        chosen, model = choose("fp16")
        try:
            if chosen != "int8" and (engine := cuda_engine(model)):
                detector = cls(folder, manifest, chosen, engine, threads)
                detector.check_probes()
                return detector
        except MinefireError as error:
            log.warning("Running on the CPU, because CUDA does not work: %s", error)
        chosen, model = choose("int8")
        return cls(folder, manifest, chosen, cpu_engine(model, threads, bulk), threads)

    @cached_property
    def verifier(self) -> "Detector | None":
        """The bundle's verifier, if it has one. It is loaded and probed at first use."""
        if (shipped := self.manifest.verifier) is None:
            return None
        parts = {
            "preprocessing": shipped.preprocessing,
            "thresholds": shipped.thresholds,
            "probes": shipped.probes,
            "verifier": None,
        }
        engine = cpu_engine(self.folder / shipped.file, self._threads, self.bulk, compile_shapes=False)
        verifier = Detector(self.folder, self.manifest.model_copy(update=parts), shipped.precision, engine)
        verifier.check_probes()
        return verifier

    def __call__(
        self, image: Pixels, min_score: float | np.ndarray | None = None, size: int | None = None
    ) -> Detections:
        """Boxes in the image's pixels, at the bundle's thresholds unless `min_score` is given.

        The image's long side is scaled to the bundle's size, or to `size`.
        """
        is_image = isinstance(image, np.ndarray) and image.dtype == np.uint8 and image.size > 0
        if not is_image or image.shape[2:] not in ((), (1,), (3,), (4,)) or image.ndim < 2:
            given = (
                f"{image.dtype} {list(image.shape)}"
                if isinstance(image, np.ndarray)
                else type(image).__name__
            )
            raise MinefireError(f"A detector takes a uint8 array of [height, width, 3], not {given}.")
        if image.shape[2:] != (3,):
            image = image[..., :3] if image.shape[2:] == (4,) else np.dstack([image] * 3)

        preprocessing = self.manifest.preprocessing
        frame = letterbox(image, size or preprocessing.size, preprocessing.multiple)
        boxes, scores = self._engine.run(frame.pixels[None])
        if scores.shape != (len(boxes), len(self.classes)):
            raise MinefireError(f"{self.folder}: the model's scores do not match the manifest's classes.")
        # A NaN passes no threshold, so a broken model would look like a safe scene.
        if not np.isfinite(scores.sum() + boxes.sum()):
            raise MinefireError(f"{self.folder}: the model gave a non-finite value ({self.engine}).")
        least = self._thresholds if min_score is None else np.full_like(self._thresholds, min_score)
        return postprocess(
            boxes,
            scores,
            frame,
            classes=self.classes,
            min_scores=least,
            settings=self.manifest.postprocessing,
        )

    def check_probes(self) -> None:
        """Proves that the model finds here what it found where it was exported."""
        for probe in self.manifest.probes:
            if not self.passes(probe):
                raise MinefireError(
                    f"{self.folder / probe.file}: {self.engine} does not find what it should in it."
                )

    def passes(self, probe: Probe) -> bool:
        image = read_image(self.folder / probe.file)
        if not probe.detections:
            found = self(image)
            return not (found.scores > self._thresholds[found.class_ids] + PROBE_SCORE_GAP).any()
        return all(self.finds(image, expected) for expected in probe.detections)

    def of_class(self, image: Pixels, label: str) -> Detections:
        """One class's detections, however weak."""
        return self(image, np.where(np.array(self.classes) == label, 0, np.inf))

    def finds(self, image: Pixels, expected: Detection) -> bool:
        found, gap = self.of_class(image, expected.label), PROBE_SCORE_GAP
        if self.manifest.format_version > 1:
            gap = min(gap, expected.score / 2)  # Or a model that scores nothing would pass a weak probe.
        overlap = box_iou(found.boxes, np.array([expected.box], np.float32))[:, 0]
        return bool(((np.abs(found.scores - expected.score) <= gap) & (overlap >= PROBE_IOU)).any())
