"""A real bundle whose model is a colour rule, so that tests know what it must find."""

import numpy as np
import onnx
import onnx.parser

from minefire.core.bundle import (
    Lineage,
    Manifest,
    Preprocessing,
    Probe,
    ShippedPrecision,
    ShippedVerifier,
    describe_file,
    read_manifest,
)
from minefire.core.images import write_jpeg

ORANGE = (0, 140, 255)

_GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
colour (uint8[1, height, width, 3] image) => (float[1, 1, 4] boxes, float[1, 1, 2] scores)
<float[3] redness = {{-1, 0, 1}}, float least = {{120}}, float one = {{1}}, float far = {{10000}},
 float[1, 1, 2] class_scores = {{{score}, 0}}, int64 axis = {{1}}, int64[3] shape = {{1, 1, 4}}>
{{
    pixels = Cast<to = 1>(image)
    red = MatMul(pixels, redness)
    is_orange = Greater(red, least)
    mask = Cast<to = 1>(is_orange)
    columns = ReduceMax<axes = [1], keepdims = 0>(mask)
    rows = ReduceMax<axes = [2], keepdims = 0>(mask)
    {x}
    {y}
    corners = Concat<axis = 1>(columns_first, rows_first, columns_last, rows_last)
    boxes = Reshape(corners, shape)
    any = ReduceMax(mask)
    scores = Mul(any, class_scores)
}}
"""
_EXTENT = """
    {0}_half = Div({0}, far)
    {0}_ones = Greater(far, {0}_half)
    {0}_steps = Cast<to = 1>({0}_ones)
    {0}_ends = CumSum({0}_steps, axis)
    {0}_starts = Sub({0}_ends, one)
    {0}_lit = Greater({0}, {0}_half)
    {0}_low = Where({0}_lit, {0}_starts, far)
    {0}_high = Mul({0}_ends, {0})
    {0}_first = ReduceMin({0}_low)
    {0}_last = ReduceMax({0}_high)
"""


def orange_frame(box=(100, 60, 180, 140), width=320, height=192):
    frame = np.full((height, width, 3), 40, np.uint8)
    frame[box[1] : box[3], box[0] : box[2]] = ORANGE
    return frame


def colour_bundle(folder, score=0.9, threshold=0.3, name="colour", probe_score=None):
    """One `fire` box of `score` round all orange pixels. Another `probe_score` makes its probe fail."""
    folder.mkdir(parents=True, exist_ok=True)
    text = _GRAPH.format(score=score, x=_EXTENT.format("columns"), y=_EXTENT.format("rows"))
    onnx.save(onnx.parser.parse_model(text), folder / "model-fp32.onnx")
    write_jpeg(folder / "probe-0.jpg", orange_frame())
    expected = ("fire", score if probe_score is None else probe_score, (100, 60, 180, 140))
    Manifest(
        model=name,
        classes=("fire", "smoke"),
        preprocessing=Preprocessing(size=320, multiple=32),
        thresholds={"fire": threshold, "smoke": threshold},
        precisions={"fp32": ShippedPrecision(file="model-fp32.onnx", metrics={})},
        probes=[Probe(file="probe-0.jpg", detections=[expected])],
        files={file: describe_file(folder / file) for file in ("model-fp32.onnx", "probe-0.jpg")},
        lineage=Lineage(data_hash="none", code_version="test", parameters={}),
    ).save(folder)
    return folder


def add_colour_verifier(folder, score=0.8, probe_score=None):
    """Gives a bundle a verifier that is a colour rule too."""
    text = _GRAPH.format(score=score, x=_EXTENT.format("columns"), y=_EXTENT.format("rows"))
    onnx.save(onnx.parser.parse_model(text), folder / "verifier.onnx")
    manifest = read_manifest(folder)
    expected = ("fire", score if probe_score is None else probe_score, (100, 60, 180, 140))
    verifier = ShippedVerifier(
        file="verifier.onnx",
        precision="fp32",
        preprocessing=manifest.preprocessing,
        probes=[Probe(file="probe-0.jpg", detections=[expected])],
        metrics={},
        thresholds=manifest.thresholds,
        verified_thresholds=manifest.thresholds,
    )
    files = manifest.files | {"verifier.onnx": describe_file(folder / "verifier.onnx")}
    manifest.model_copy(update={"verifier": verifier, "files": files}).save(folder)
    return folder
