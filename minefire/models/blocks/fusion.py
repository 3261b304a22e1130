"""Folds BatchNorm and RepConv's branches into plain convolutions."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

from torch import Tensor, nn


def _normalised_convs(module: nn.Module) -> Iterator[tuple[nn.Conv2d, str, nn.BatchNorm2d]]:
    """A BatchNorm is taken to follow the convolution that is declared just before it."""
    for (_, conv), (name, norm) in pairwise(list(module.named_children())):
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            yield conv, name, norm


def _folded(conv: nn.Conv2d, norm: Any) -> tuple[Tensor, Tensor]:
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    offset = -norm.running_mean if conv.bias is None else conv.bias - norm.running_mean
    return conv.weight * gain[:, None, None, None], norm.bias + gain * offset


def _activation(norm: nn.BatchNorm2d) -> nn.Module:
    """timm keeps the activation inside its BatchNorm."""
    return getattr(norm, "act", nn.Identity())


def fuse_layers(module: nn.Module) -> None:
    """For inference. Works in place."""
    child: Any
    for name, child in module.named_children():
        if hasattr(child, "fuse_convs"):  # RepConv, which the anchor-free family may not import
            child.fuse_convs()
            setattr(module, name, nn.Sequential(child.conv, child.act))
        else:
            fuse_layers(child)
    for conv, name, norm in _normalised_convs(module):
        conv.weight, conv.bias = (nn.Parameter(part.detach()) for part in _folded(conv, norm))
        setattr(module, name, _activation(norm))


def _folded_forward(conv: nn.Conv2d, norm: nn.BatchNorm2d, features: Tensor) -> Tensor:
    return conv._conv_forward(features, *_folded(conv, norm))


def fold_frozen_norms(network: nn.Module) -> None:
    """For training. With fixed statistics, scaling the weights gives the gradients of scaling the features.

    Depthwise layers are left alone: folding would call for their weights' gradient, which is slow.
    """
    for module in network.modules():
        for conv, _, norm in _normalised_convs(module):
            if not norm.training and conv.groups == 1:
                conv.forward = partial(_folded_forward, conv, norm)  # type: ignore[method-assign]
                norm.forward = _activation(norm).forward  # type: ignore[method-assign]
