"""A faster backward pass for depthwise convolutions on CPUs.

oneDNN has a fast backward kernel only for 3×3 at stride 1, and falls back to one that is many
times slower. The other cases are rewritten here in terms of kernels that are fast.
"""

from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight


def _dilated(gradient: Tensor, features: Tensor, stride: int) -> Tensor:
    """The gradient that the convolution would have had at stride 1: zero where it skipped."""
    if stride == 1:
        return gradient.contiguous(memory_format=torch.channels_last)
    dilated = torch.zeros_like(features, memory_format=torch.channels_last)
    dilated[:, :, ::stride, ::stride] = gradient
    return dilated


def _weight_gradient(gradient: Tensor, features: Tensor, kernel: int) -> Tensor:
    """Covers the kernel with 3×3 tiles, each the gradient against a shifted input."""
    channels, height, width = features.shape[1:]
    padded = F.pad(features, [kernel // 2] * 4)
    result = features.new_empty(channels, 1, kernel, kernel)
    for top, left in product({*range(0, kernel - 3, 3), kernel - 3}, repeat=2):
        window = padded[:, :, top : top + height + 2, left : left + width + 2]
        result[:, :, top : top + 3, left : left + 3] = conv2d_weight(
            window.contiguous(memory_format=torch.channels_last),
            (channels, 1, 3, 3),
            gradient,
            groups=channels,
        )
    return result


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, stride: int) -> Tensor:
        ctx.save_for_backward(features, weight)
        ctx.stride = stride
        return F.conv2d(features, weight, None, stride, weight.shape[-1] // 2, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        features, weight = ctx.saved_tensors
        kernel = weight.shape[-1]
        gradient = _dilated(gradient, features, ctx.stride)
        for_features = for_weight = None
        if ctx.needs_input_grad[0]:
            for_features = F.conv2d(gradient, weight.flip(2, 3), padding=kernel // 2, groups=len(weight))
        if ctx.needs_input_grad[1]:
            for_weight = _weight_gradient(gradient, features, kernel)
        return for_features, for_weight, None


class FastDepthwise(nn.Module):
    """A depthwise convolution with the faster backward pass."""

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.stride = conv.weight, conv.stride[0]

    def forward(self, features: Tensor) -> Tensor:
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else features.dtype
        return _Depthwise.apply(features.to(dtype), self.weight.to(dtype), self.stride)


def _is_slow_depthwise(layer: nn.Conv2d) -> bool:
    kernel, stride = layer.kernel_size[0], layer.stride[0]
    return (
        layer.groups == layer.in_channels == layer.out_channels > 1
        and layer.bias is None
        and (layer.kernel_size, layer.stride) == ((kernel, kernel), (stride, stride))
        and (layer.padding, layer.dilation, layer.padding_mode) == ((kernel // 2,) * 2, (1, 1), "zeros")
        and kernel % 2 == 1
        and kernel >= 3
        and (kernel, stride) != (3, 1)
    )


def with_fast_backward(layer: nn.Module) -> nn.Module:
    return FastDepthwise(layer) if type(layer) is nn.Conv2d and _is_slow_depthwise(layer) else layer
