"""INT8, for CPUs."""

import logging
from collections.abc import Sequence
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from minefire.core.images import Pixels
from minefire.export.graph import decoding_nodes


class _Frames(CalibrationDataReader):
    def __init__(self, frames: Sequence[Pixels]) -> None:
        self._frames = iter(frames)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(({"image": frame[None]} for frame in self._frames), None)


def _is_depthwise(node: onnx.NodeProto) -> bool:
    return any(attribute.name == "group" and attribute.i > 1 for attribute in node.attribute)


def convert_to_int8(source: Path, target: Path, frames: Sequence[Pixels], *, depthwise: bool = True) -> None:
    """Calibrates on letterboxed `frames`. Each head's last layer stays in float, so scores stay distinct."""
    model = onnx.load(source)
    in_float = [node.name for node in decoding_nodes(model.graph)]
    in_float += [node.name for node in model.graph.node if not depthwise and _is_depthwise(node)]
    logging.disable(logging.WARNING)  # It advises on the root logger at every call.
    try:
        quantize_static(
            model,
            target,
            _Frames(frames),
            op_types_to_quantize=["Conv", "Relu"],
            nodes_to_exclude=in_float,
            per_channel=True,
            # Seven-bit weights cannot saturate on a CPU without VNNI.
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            # The mean of each frame's extremes wastes fewer levels on outliers than the overall extremes.
            extra_options={"CalibMovingAverage": True},
        )
    finally:
        logging.disable(logging.NOTSET)
