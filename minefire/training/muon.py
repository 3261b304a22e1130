"""Muon (Jordan et al.) for convolutions. PyTorch's own takes only matrices, and only in bfloat16."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor


def orthogonalise(matrices: Tensor) -> Tensor:
    """Brings the singular values of [count, rows, columns] near 1, by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT.contiguous()).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(
            matrices, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445
        )
    return matrices


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum. Its steps are as large as AdamW's, so the two share a learning rate."""

    def __init__(self, groups: list[dict[str, Any]], momentum: float, dtype: torch.dtype) -> None:
        super().__init__(groups, {"momentum": momentum})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for weights in by_shape.values():
                directions = torch.stack([self._direction(weight, group["momentum"]) for weight in weights])
                rate = group["lr"] * 0.2 * max(directions.shape[1:]) ** 0.5
                for weight, update in zip(weights, orthogonalise(directions), strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.movedim(1, -1).sub_(update.view_as(weight.movedim(1, -1)), alpha=rate)

    def _direction(self, weight: Any, momentum: float) -> Tensor:
        """Nesterov momentum as a matrix, flattened in channels-last order to save a copy."""
        state = self.state[weight]
        if not state:
            state["average"] = torch.zeros_like(weight)
        state["average"].lerp_(weight.grad, 1 - momentum)
        direction: Tensor = weight.grad.lerp(state["average"], momentum)
        return direction.movedim(1, -1).flatten(1).to(self.dtype)
