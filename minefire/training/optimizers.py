"""A recipe's optimisers and learning-rate schedule."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer

from minefire.models.network import Network
from minefire.models.recipe import Recipe
from minefire.training.muon import Muon

_WARM_UP = 0.03
_FINAL_LR_FACTOR = 0.01


def lr_factor(recipe: Recipe, done: float) -> float:
    """The factor on the peak learning rate, once `done` of the budget is spent."""
    left = 1 - done if recipe.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2
    return min(0.05 + done / _WARM_UP, 1) * (_FINAL_LR_FACTOR + (1 - _FINAL_LR_FACTOR) * left)


def _groups(weights: list[Tensor], network: Network, recipe: Recipe) -> list[dict[str, Any]]:
    backbone = set() if recipe.weights == "scratch" else set(network.backbone.parameters())
    grouped = defaultdict(list)
    for weight in weights:
        rate = recipe.learning_rate * (recipe.backbone_rate if weight in backbone else 1)
        grouped[rate, recipe.weight_decay if weight.ndim > 1 else 0].append(weight)
    return [
        {"params": members, "lr": rate, "peak_rate": rate, "weight_decay": decay}
        for (rate, decay), members in grouped.items()
    ]


def make_optimizers(network: Network, recipe: Recipe, dtype: torch.dtype) -> list[Optimizer]:
    weights: list[Tensor] = [weight for weight in network.parameters() if weight.requires_grad]
    if recipe.optimizer == "sgd":
        groups = _groups(weights, network, recipe)
        return [SGD(groups, momentum=recipe.momentum, nesterov=recipe.momentum > 0, foreach=True)]
    optimizers: list[Optimizer] = []
    if recipe.optimizer == "muon":
        # Muon is for layers that mix many channels into many.
        mixing = [weight for weight in weights if weight.ndim > 1 and min(weight.shape[:2]) >= 8]
        fast = torch.bfloat16 if dtype == torch.bfloat16 else torch.float32
        optimizers.append(Muon(_groups(mixing, network, recipe), recipe.momentum, fast))
        taken = set(mixing)
        weights = [weight for weight in weights if weight not in taken]
    return [*optimizers, AdamW(_groups(weights, network, recipe), betas=(recipe.momentum, 0.99), fused=True)]


def set_learning_rate(optimizers: list[Optimizer], factor: float) -> None:
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = group["peak_rate"] * factor
