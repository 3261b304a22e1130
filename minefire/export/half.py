"""FP16, for GPUs."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

from minefire.core.images import Pixels
from minefire.export.graph import decoding_nodes
from minefire.export.inspection import intermediate_tensors


def convert_to_fp16(source: Path, target: Path) -> None:
    """Box decoding stays in FP32: FP16 cannot hold half a pixel beyond 1024."""
    model = onnx.load(source)
    kept = [node.name for node in decoding_nodes(model.graph) if node.op_type != "Conv"]
    with warnings.catch_warnings(action="ignore"):
        half = convert_float_to_float16(
            model, min_positive_val=6e-8, keep_io_types=True, node_block_list=kept
        )
    OnnxModel.graph_topological_sort(half.graph)
    onnx.save(half, target)


def overflows(path: Path, frames: Sequence[Pixels]) -> bool:
    """Whether any tensor inside the graph leaves FP16's range on these letterboxed frames.

    A CPU computes FP16 graphs in FP32, so its outputs alone hide what a GPU would give.
    """
    model = onnx.shape_inference.infer_shapes(onnx.load(path))
    half = onnx.TensorProto.FLOAT16
    names = [value.name for value in model.graph.value_info if value.type.tensor_type.elem_type == half]
    return not all(
        np.isfinite(each).all() for tensors in intermediate_tensors(model, names, frames) for each in tensors
    )
