"""INT8, for CPUs."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

from minefire.core.images import Pixels
from minefire.export.equalize import equalize
from minefire.export.graph import decoding_nodes
from minefire.export.inspection import unshared_convolutions
from minefire.export.rounding import round_weights


class CalibrationReader(CalibrationDataReader):
    def __init__(self, feeds: Iterable[dict[str, Pixels]]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._feeds, None)


def convert_to_int8(source: Path, target: Path, frames: Sequence[Pixels]) -> None:
    """Calibrates on letterboxed `frames`. Each head's last layer stays in float, so scores stay distinct."""
    model = onnx.load(source)
    in_float = [node.name for node in decoding_nodes(model.graph)]
    equalize(model, frames)
    with_bias = [layer for layer in unshared_convolutions(model.graph) if len(layer.input) == 3]
    round_weights(model, [layer for layer in with_bias if layer.name not in in_float], frames)
    quantize(model, target, frames, op_types_to_quantize=["Conv", "Relu"], nodes_to_exclude=in_float)


def quantize(model: onnx.ModelProto, target: Path, frames: Sequence[Pixels], **which: Any) -> None:
    """ONNX Runtime's static quantisation, of the nodes that `which` names."""
    logging.disable(logging.WARNING)  # It logs advice to the root logger at every call.
    try:
        quantize_static(
            model,
            target,
            CalibrationReader({"image": frame[None]} for frame in frames),
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
            **which,
        )
    finally:
        logging.disable(logging.NOTSET)
