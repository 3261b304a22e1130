"""Evens out the ranges of channels before INT8, without changing what the graph computes.

A tensor gets one INT8 scale, so a loud channel leaves the quiet ones only a few levels. Between
two convolutions, with at most a ReLU in between, a channel can be divided in the first and
multiplied in the second (Nagel et al., data-free quantization; Xiao et al., SmoothQuant).
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import onnx
from onnx import NodeProto, numpy_helper

from minefire.core.images import Pixels
from minefire.export.inspection import groups, inner_tensors, own_convolutions

_MOST_GAIN = 64


def _chained_convolutions(graph: onnx.GraphProto) -> Iterator[tuple[NodeProto, NodeProto]]:
    readers = defaultdict(list)
    for node in graph.node:
        for name in node.input:
            readers[name].append(node)
    layers = {layer.name: layer for layer in own_convolutions(graph)}
    for first in layers.values():
        following = readers[first.output[0]]
        if [node.op_type for node in following] == ["Relu"]:
            following = readers[following[0].output[0]]
        if len(following) == 1 and following[0].name in layers:
            yield first, following[0]


def equalize(model: onnx.ModelProto, frames: Sequence[Pixels]) -> None:
    pairs = list(_chained_convolutions(model.graph))
    peaks = [np.zeros(1)] * len(pairs)
    for tensors in inner_tensors(model, [second.input[0] for _, second in pairs], frames):
        peaks = [
            np.maximum(peak, np.abs(tensor).max((0, 2, 3)))
            for peak, tensor in zip(peaks, tensors, strict=True)
        ]
    stored = {tensor.name: tensor for tensor in model.graph.initializer}

    def multiply(name: str, factor: np.ndarray) -> None:
        scaled = numpy_helper.to_array(stored[name]) * factor.astype(np.float32)
        stored[name].CopyFrom(numpy_helper.from_array(scaled, name))

    for (first, second), peak in zip(pairs, peaks, strict=True):
        loudness = np.clip(peak / max(np.max(peak), 1e-12), 1 / _MOST_GAIN, 1)
        if groups(second) == 1:
            # Here the weights pay for what the activations gain, so the two share the burden.
            loudness = np.sqrt(loudness)
            multiply(second.input[1], loudness[None, :, None, None])
        elif groups(second) == len(loudness) == stored[second.input[1]].dims[0]:
            multiply(second.input[1], loudness[:, None, None, None])
        else:
            continue
        multiply(first.input[1], 1 / loudness[:, None, None, None])
        for bias in first.input[2:]:
            multiply(bias, 1 / loudness)
