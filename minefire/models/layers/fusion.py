"""Folds BatchNorm and RepConv's branches into plain convolutions."""

from itertools import pairwise
from typing import Any

import torch
from torch import nn


@torch.no_grad()
def _fold(conv: nn.Conv2d, norm: Any) -> None:
    gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
    offset = -norm.running_mean if conv.bias is None else conv.bias - norm.running_mean
    conv.weight = nn.Parameter(conv.weight * gain[:, None, None, None])
    conv.bias = nn.Parameter(norm.bias + gain * offset)


def fuse_layers(module: nn.Module) -> None:
    """Works in place. A BatchNorm is taken to follow the convolution that is declared just before it."""
    child: Any
    for name, child in module.named_children():
        if hasattr(child, "fuse_convs"):  # RepConv, which the anchor-free family may not import
            child.fuse_convs()
            setattr(module, name, nn.Sequential(child.conv, child.act))
        else:
            fuse_layers(child)
    for (_, conv), (name, norm) in pairwise(list(module.named_children())):
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            _fold(conv, norm)
            # timm keeps the activation inside its BatchNorm.
            setattr(module, name, getattr(norm, "act", nn.Identity()))
