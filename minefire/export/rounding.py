"""Rounds convolution weights to INT8's grid and cancels the mean error in the bias (Nagel et al.)."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import NodeProto, numpy_helper

from minefire.core.images import Pixels
from minefire.export.inspection import groups, inner_tensors

# Seven-bit weights cannot saturate on a CPU without VNNI. This is ONNX Runtime's `reduce_range`.
_LARGEST_LEVEL = 64


def round_weights(model: onnx.ModelProto, layers: Sequence[NodeProto], frames: Sequence[Pixels]) -> None:
    """`layers` are convolutions with a bias, whose weights no other node reads."""
    means = [0.0] * len(layers)
    for tensors in inner_tensors(model, [layer.input[0] for layer in layers], frames):
        means = [
            mean + tensor.mean((0, 2, 3)) / len(frames) for mean, tensor in zip(means, tensors, strict=True)
        ]
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    for layer, mean in zip(layers, means, strict=True):
        weight, bias = (numpy_helper.to_array(stored[name]) for name in layer.input[1:])
        step = np.abs(weight).max((1, 2, 3), keepdims=True).clip(1e-12) / _LARGEST_LEVEL
        rounded = np.round(weight / step) * step
        seen = np.repeat(np.reshape(mean, (groups(layer), -1)), len(weight) // groups(layer), axis=0)
        corrected = bias + ((weight - rounded).sum((2, 3)) * seen).sum(1)
        for name, value in zip(layer.input[1:], (rounded, corrected), strict=True):
            stored[name].CopyFrom(numpy_helper.from_array(value.astype(np.float32), name))
