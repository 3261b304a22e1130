"""The cost and speed of a row, whether or not it was trained."""

from pathlib import Path

import torch

from minefire.core.bundle import Lineage, Manifest, Preprocessing, ShippedPrecision, describe_file
from minefire.core.images import Pixels
from minefire.core.letterbox import letterbox
from minefire.export.graph import export_onnx
from minefire.export.half import convert_to_fp16
from minefire.export.quantize import convert_to_int8
from minefire.models.cost import measure_cost
from minefire.models.detectors import build_model
from minefire.models.network import SIZE_MULTIPLE
from minefire.models.recipe import Recipe
from minefire.runtime.detector import Detector
from minefire.studies.results import InferenceCost, measure_inference
from minefire.studies.variant import precisions

_THRESHOLD = 0.5  # Random weights seldom reach it, so NMS has as little to do as on a calm scene.


def time_bundle(bundle: Path, recipe: Recipe, runs: int) -> InferenceCost:
    detector = Detector.load(bundle)
    return measure_inference(detector, runs, measure_cost(recipe, len(detector.classes))._asdict())


def write_untrained_bundle(
    recipe: Recipe, classes: tuple[str, ...], folder: Path, int8_frame: Pixels | None = None
) -> None:
    """A bundle with random weights, which is good for timing and for nothing else.

    With a frame to calibrate on, it has INT8 too.
    """
    torch.manual_seed(0)
    network = build_model(recipe, len(classes)).network
    files = {precision: f"{precision}.onnx" for precision in precisions()}
    export_onnx(network, recipe.image_size, folder / files["fp32"])
    if "fp16" in files:
        convert_to_fp16(folder / files["fp32"], folder / files["fp16"])
    fitting = Preprocessing(size=recipe.image_size, multiple=SIZE_MULTIPLE)
    if int8_frame is not None:
        files["int8"] = "int8.onnx"
        fitted = letterbox(int8_frame, fitting.size, fitting.multiple).pixels
        convert_to_int8(folder / files["fp32"], folder / files["int8"], [fitted])
    Manifest(
        model=recipe.model,
        classes=classes,
        preprocessing=fitting,
        thresholds=dict.fromkeys(classes, _THRESHOLD),
        precisions={precision: ShippedPrecision(file=file, metrics={}) for precision, file in files.items()},
        probes=[],
        files={file: describe_file(folder / file) for file in files.values()},
        lineage=Lineage(data_hash="untrained", code_version="", parameters={}),
    ).save(folder)
