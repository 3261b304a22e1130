"""How big a model is and how much arithmetic one image takes."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from minefire.models.blocks.fusion import fuse_layers
from minefire.models.detectors import build_model
from minefire.models.network import Network
from minefire.models.recipe import Recipe

_KEEP_THE_SHAPE = (nn.BatchNorm2d, nn.GroupNorm, nn.Hardswish, nn.LeakyReLU, nn.Mish, nn.ReLU, nn.SiLU)


class Cost(NamedTuple):
    """Both forms are counted with BatchNorm and RepConv fused, as the YOLO papers count."""

    params: int
    gflops: float
    training_params: int
    training_gflops: float  # Of the forward pass


def _params(network: Network) -> int:
    return sum(weight.numel() for weight in network.parameters())


def _gflops(network: Network, image_size: int) -> float:
    """Two operations for each multiply-add of a convolution or a linear layer. Spoils the network."""
    multiply_adds = []

    def record(layer: Any, _: Any, output: Tensor) -> None:
        multiply_adds.append(output.numel() * layer.weight.shape[1:].numel())

    for layer in network.modules():
        if isinstance(layer, _KEEP_THE_SHAPE):
            # They are most of the time on the meta device.
            layer.forward = nn.Identity().forward  # type: ignore[method-assign]
        elif isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear):
            layer.register_forward_hook(record)
    network.detect(torch.empty(1, 3, image_size, image_size))
    return 2 * sum(multiply_adds) / 1e9


def measure_cost(recipe: Recipe, num_classes: int) -> Cost:
    """Runs the model on a square image of the recipe's size, with shapes alone and no arithmetic."""
    with torch.no_grad(), torch.device("meta"):
        network = build_model(recipe, num_classes).network.train()
        fuse_layers(network)
        deployed = network.deployed()
        cost = _params(deployed), _gflops(deployed, recipe.image_size)
        if _params(network) == _params(deployed):
            return Cost(*cost, *cost)
        return Cost(*cost, _params(network), _gflops(network, recipe.image_size))
