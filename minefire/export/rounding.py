"""Rounds convolution weights to INT8's grid, so that the layers' outputs change as little as they can.

Each weight's rounding error is compensated by those not yet rounded (Frantar et al., GPTQ), and the mean
error that is left is cancelled in the bias (Nagel et al.).
"""

from collections.abc import Sequence

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import NodeProto, numpy_helper

from minefire.core.images import Pixels
from minefire.export.inspection import groups, intermediate_tensors

# Seven-bit weights cannot saturate on a CPU without VNNI. This is ONNX Runtime's `reduce_range`.
_MAX_LEVEL = 64
_MAX_INPUTS = 300  # In a wider layer the errors even out by themselves, and the search is slow.
_PATCHES_PER_FRAME = 64
_DAMPING = 0.01


def _second_moments(tensor: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """Of a kernel's input patches, sampled evenly, as [groups, inputs, inputs]."""
    padded = np.pad(tensor[0], [(0, 0), *((side // 2,) * 2 for side in shape[2:])])
    windows = sliding_window_view(padded, tuple(shape[2:]), (1, 2))
    places = np.linspace(0, np.prod(windows.shape[1:3]) - 1, _PATCHES_PER_FRAME).astype(int)
    rows, columns = np.unravel_index(places, windows.shape[1:3])
    patches = np.moveaxis(windows[:, rows, columns], 1, -1).reshape(-1, np.prod(shape[1:]), len(places))
    return np.asarray(patches @ patches.mT / len(places), np.float64)


def gptq_round(weight: np.ndarray, step: np.ndarray, moments: np.ndarray) -> np.ndarray:
    """`weight` is [groups, outputs, inputs]. Each output's largest weight stays, as it sets the scale."""
    damping = _DAMPING * moments.diagonal(0, 1, 2).mean(1)[:, None, None] + 1e-12
    cholesky = np.linalg.cholesky(np.linalg.inv(moments + damping * np.eye(weight.shape[-1])), upper=True)
    levels = (weight / step).astype(np.float64)
    original = levels.round()
    for index in range(weight.shape[-1]):
        nearest = levels[..., index].round().clip(-_MAX_LEVEL, _MAX_LEVEL)
        nearest = np.where(abs(original[..., index]) == _MAX_LEVEL, original[..., index], nearest)
        error = (levels[..., index] - nearest) / cholesky[:, index, index, None]
        levels[..., index:] -= error[..., None] * cholesky[:, None, index, index:]
    return np.asarray(levels.round() * step)


def round_weights(model: onnx.ModelProto, layers: Sequence[NodeProto], frames: Sequence[Pixels]) -> None:
    """`layers` are convolutions with a bias, whose weights no other node reads."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    means: list[np.ndarray] = [np.zeros(1)] * len(layers)
    moments: dict[str, np.ndarray] = {}
    for tensors in intermediate_tensors(model, [layer.input[0] for layer in layers], frames):
        for index, (layer, tensor) in enumerate(zip(layers, tensors, strict=True)):
            means[index] = means[index] + tensor.mean((0, 2, 3)) / len(frames)
            if np.prod((shape := stored[layer.input[1]].dims)[1:]) <= _MAX_INPUTS:
                moments[layer.name] = moments.get(layer.name, 0) + _second_moments(tensor, shape)

    for layer, mean in zip(layers, means, strict=True):
        weight, bias = (numpy_helper.to_array(stored[name]) for name in layer.input[1:])
        rows = weight.reshape(groups(layer), len(weight) // groups(layer), -1)
        step = np.abs(rows).max(-1, keepdims=True).clip(1e-12) / _MAX_LEVEL
        seen = moments.get(layer.name)
        rounded = (rows / step).round() * step if seen is None else gptq_round(rows, step, seen)
        mean_patch = mean.repeat(np.prod(weight.shape[2:])).reshape(groups(layer), 1, -1)
        corrected = bias + ((rows - rounded) * mean_patch).sum(-1).ravel()
        for name, value in zip(layer.input[1:], (rounded.reshape(weight.shape), corrected), strict=True):
            stored[name].CopyFrom(numpy_helper.from_array(value.astype(np.float32), name))
