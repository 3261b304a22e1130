"""A model's parameter count and FLOPs."""

from typing import NamedTuple

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from minefire.models.blocks.fusion import fuse_layers, replace_layers
from minefire.models.detectors import build_model
from minefire.models.network import Network
from minefire.models.recipe import Recipe

_ELEMENTWISE = (nn.BatchNorm2d, nn.GroupNorm, nn.Hardswish, nn.LeakyReLU, nn.Mish, nn.ReLU, nn.SiLU)


class Cost(NamedTuple):
    """Parameters and GFLOPs, deployed and in training, with BatchNorm and RepConv fused."""

    params: int
    gflops: float
    training_params: int
    training_gflops: float  # Of the forward pass


def _params(network: Network) -> int:
    return sum(weight.numel() for weight in network.parameters())


def _gflops(network: Network, image_size: int) -> float:
    """Counts convolutions and linear layers, at two operations for each multiply-add. Changes the network."""
    # These cost no counted operation, and most of the time on the meta device.
    replace_layers(network, lambda layer: nn.Identity() if isinstance(layer, _ELEMENTWISE) else layer)
    with FlopCounterMode(display=False) as counter:
        network.detect(torch.empty(1, 3, image_size, image_size))
    flops = counter.get_flop_counts()["Global"]
    return (flops[torch.ops.aten.convolution] + flops.get(torch.ops.aten.addmm, 0)) / 1e9


def measure_cost(recipe: Recipe, num_classes: int) -> Cost:
    """Runs the model on a square image of the recipe's size, on the meta device."""
    with torch.no_grad(), torch.device("meta"):
        network = build_model(recipe, num_classes).network.train()
        fuse_layers(network)
        deployed = network.deployed()
        params, training_params = _params(deployed), _params(network)
        gflops = _gflops(deployed, recipe.image_size)
        training_gflops = gflops if params == training_params else _gflops(network, recipe.image_size)
    return Cost(params, gflops, training_params, training_gflops)
