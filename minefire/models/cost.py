"""How big a model is and how much arithmetic one image takes."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from minefire.models.build import build_model
from minefire.models.layers.fusion import fuse_layers
from minefire.models.network import Network
from minefire.models.recipe import Recipe

_BATCH = 2  # BatchNorm refuses to train on one value.


class Cost(NamedTuple):
    """Both forms are counted with BatchNorm and RepConv fused, as the YOLO papers count."""

    params: int
    gflops: float
    training_params: int
    training_gflops: float  # Of the forward pass


def _count(network: Network, image_size: int) -> tuple[int, float]:
    """Counts two operations for each multiply-add of a convolution or a linear layer."""
    multiply_adds = []

    def record(layer: Any, _: Any, output: Tensor) -> None:
        multiply_adds.append(output.numel() * layer.weight.shape[1:].numel())

    layers = [layer for layer in network.modules() if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear)]
    hooks = [layer.register_forward_hook(record) for layer in layers]
    network.detect(torch.empty(_BATCH, 3, image_size, image_size))
    for hook in hooks:
        hook.remove()
    return sum(weight.numel() for weight in network.parameters()), 2 * sum(multiply_adds) / _BATCH / 1e9


def measure_cost(recipe: Recipe, num_classes: int) -> Cost:
    """Runs the model on a square image of the recipe's size, with shapes alone and no arithmetic."""
    with torch.no_grad(), torch.device("meta"):
        network = build_model(recipe, num_classes).network
        fuse_layers(network)
        return Cost(
            *_count(network.deployed(), recipe.image_size), *_count(network.train(), recipe.image_size)
        )
