"""Folds BatchNorm and RepConv's branches into plain convolutions. Changes the network in place."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights


def _conv_norm_pairs(module: nn.Module) -> Iterator[tuple[str, nn.Conv2d, str, Any]]:
    """Each with its name. A BatchNorm is taken to follow the convolution that is declared just before it."""
    for (conv_name, conv), (norm_name, norm) in pairwise(list(module.named_children())):
        if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
            yield conv_name, conv, norm_name, norm


def _activation(norm: nn.BatchNorm2d) -> nn.Module:
    """timm keeps the activation inside its BatchNorm."""
    return getattr(norm, "act", nn.Identity())


def fuse_layers(module: nn.Module) -> None:
    """For inference."""
    child: Any
    for name, child in module.named_children():
        if hasattr(child, "fuse_convs"):  # RepConv, without importing Ultralytics
            child.fuse_convs()
            setattr(module, name, nn.Sequential(child.conv, child.act))
        else:
            fuse_layers(child)
    for _, conv, name, norm in _conv_norm_pairs(module):
        conv.weight, conv.bias = fuse_conv_bn_weights(
            conv.weight, conv.bias, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        setattr(module, name, _activation(norm))


class FrozenNormConv(nn.Module):
    """A convolution and a BatchNorm with fixed statistics as one convolution, with the same gradients."""

    def __init__(self, conv: nn.Conv2d, norm: Any) -> None:
        super().__init__()
        self.conv, self.norm = conv, norm

    def forward(self, features: Tensor) -> Tensor:
        # `fuse_conv_bn_weights` would detach the result from the parameters.
        conv, norm = self.conv, self.norm
        gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
        offset = -norm.running_mean if conv.bias is None else conv.bias - norm.running_mean
        return conv._conv_forward(
            features, conv.weight * gain[:, None, None, None], norm.bias + gain * offset
        )


def fold_frozen_norms(network: nn.Module) -> None:
    """For training. Depthwise layers are left alone: folding would need their weights' slow gradient."""
    for module in list(network.modules()):
        for conv_name, conv, norm_name, norm in _conv_norm_pairs(module):
            if not norm.training and conv.groups == 1:
                setattr(module, conv_name, FrozenNormConv(conv, norm))
                setattr(module, norm_name, _activation(norm))


def replace_layers(network: nn.Module, replacement: Callable[[nn.Module], nn.Module]) -> None:
    for module in list(network.modules()):
        for name, layer in list(module.named_children()):
            setattr(module, name, replacement(layer))
