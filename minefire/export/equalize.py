"""Cross-layer equalisation: evens out the channels' ranges before INT8, and keeps the graph's outputs.

A tensor gets one INT8 scale, so a channel with a wide range leaves the others only a few levels. Where only
ReLUs and sums lie between convolutions, a channel can be divided in those that write it and
multiplied in those that read it (Nagel et al., data-free quantization; Xiao et al., SmoothQuant).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import NodeProto, numpy_helper
from scipy.cluster.hierarchy import DisjointSet

from minefire.core.images import Pixels
from minefire.export.inspection import groups, intermediate_tensors, unshared_convolutions

_MAX_GAIN = 64
_KEEPS_SCALE = ("Relu", "Add")


class _ScaleGroup(NamedTuple):
    """Tensors whose channels must be scaled together, such as those along a stage's shortcuts."""

    writers: list[NodeProto]
    readers: list[NodeProto]


def _scale_groups(graph: onnx.GraphProto) -> Iterator[_ScaleGroup]:
    joined = DisjointSet(name for node in graph.node for name in (*node.input, *node.output))
    for node in graph.node:
        for name in node.input if node.op_type in _KEEPS_SCALE else ():
            joined.merge(name, node.output[0])
    scale_groups = {joined[name]: _ScaleGroup([], []) for name in joined}
    for node in (node for node in graph.node if node.op_type not in _KEEPS_SCALE):
        for name in node.output:
            scale_groups[joined[name]].writers.append(node)
        for name in node.input:
            scale_groups[joined[name]].readers.append(node)
    ends = (*graph.input, *graph.output, *graph.initializer)
    fixed = {joined[each.name] for each in ends if each.name in joined}
    layers = {layer.name for layer in unshared_convolutions(graph)}
    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    for root, (writers, readers) in scale_groups.items():
        if root in fixed or not readers or any(node.name not in layers for node in writers + readers):
            continue
        grouped = [reader for reader in readers if groups(reader) > 1]
        counts = {shapes[layer.input[1]][0] for layer in writers + grouped} | set(map(groups, grouped))
        if len(counts) == 1:  # Otherwise a sum broadcasts, or a group holds several channels.
            yield _ScaleGroup(writers, readers)


def equalize(model: onnx.ModelProto, frames: Sequence[Pixels]) -> None:
    scale_groups = list(_scale_groups(model.graph))
    peaks = {reader.input[0]: np.zeros(1) for group in scale_groups for reader in group.readers}
    for tensors in intermediate_tensors(model, list(peaks), frames):
        for name, tensor in zip(peaks, tensors, strict=True):
            peaks[name] = np.maximum(peaks[name], np.abs(tensor).max((0, 2, 3)))
    stored = {tensor.name: tensor for tensor in model.graph.initializer}

    def multiply(name: str, factor: np.ndarray) -> None:
        scaled = numpy_helper.to_array(stored[name]) * factor.astype(np.float32)
        stored[name].CopyFrom(numpy_helper.from_array(scaled, name))

    for writers, readers in scale_groups:
        peak = np.max([peaks[reader.input[0]] for reader in readers], axis=0)
        scale = np.clip(peak / max(peak.max(), 1e-12), 1 / _MAX_GAIN, 1)
        if any(groups(reader) == 1 for reader in readers):
            # Narrowing the activations' range widens the weights', so each takes half the scaling.
            scale = np.sqrt(scale)
        for reader in readers:
            multiply(reader.input[1], scale.reshape((1, -1, 1, 1) if groups(reader) == 1 else (-1, 1, 1, 1)))
        for writer in writers:
            multiply(writer.input[1], 1 / scale[:, None, None, None])
            for bias in writer.input[2:]:
                multiply(bias, 1 / scale)
