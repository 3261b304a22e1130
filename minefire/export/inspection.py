"""Reads an ONNX graph's convolutions and intermediate tensors."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import onnx
import onnxruntime

from minefire.core.images import Pixels


def groups(convolution: onnx.NodeProto) -> int:
    return next((attribute.i for attribute in convolution.attribute if attribute.name == "group"), 1)


def unshared_convolutions(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The 2-D convolutions whose weights no other node reads, and so can be changed."""
    readers = Counter(name for node in graph.node for name in node.input)
    ranks = {tensor.name: len(tensor.dims) for tensor in graph.initializer if readers[tensor.name] == 1}
    return [
        node
        for node in graph.node
        if node.op_type == "Conv" and [ranks.get(name) for name in node.input[1:]] in ([4], [4, 1])
    ]


def intermediate_tensors(
    model: onnx.ModelProto, names: list[str], frames: Sequence[Pixels]
) -> Iterator[list[np.ndarray]]:
    """Yields the named tensors for each letterboxed frame."""
    if not names:
        return
    opened = copy.deepcopy(model)
    opened.graph.output.extend(onnx.ValueInfoProto(name=name) for name in dict.fromkeys(names))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(opened.SerializeToString(), options, ["CPUExecutionProvider"])
    for frame in frames:
        yield session.run(names, {"image": frame[None]})
