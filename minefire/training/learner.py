"""A model in training: one optimisation step, and the state that a checkpoint must hold."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from minefire.core.errors import MinefireError
from minefire.models.blocks.fusion import fold_frozen_norms, replace_layers
from minefire.models.network import Loss, Model, Targets
from minefire.models.recipe import Recipe
from minefire.training.batches import network_input
from minefire.training.depthwise import with_fast_backward
from minefire.training.distributed import process_count
from minefire.training.hardware import Hardware
from minefire.training.optimizers import make_optimizers, set_learning_rate

_MAX_GRADIENT_NORM = 10.0


class _WithLoss(nn.Module):
    """DistributedDataParallel sees only what happens inside `forward`."""

    def __init__(self, network: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, images: Tensor, targets: Targets) -> dict[str, Tensor]:
        return self.loss(self.network, images, targets)


def _optimised_copy(network: nn.Module, hardware: Hardware) -> nn.Module:
    """Has faster layers, and shares its tensors with `network`, whose key names stay as they are."""
    shared = {id(tensor): tensor for tensor in (*network.parameters(), *network.buffers())}
    optimised = copy.deepcopy(network, shared)
    fold_frozen_norms(optimised)
    if hardware.device.type == "cpu":
        replace_layers(optimised, with_fast_backward)
    return optimised


def _floats(network: nn.Module) -> list[Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]


class Learner:
    """A network with its optimisers and the EMA of its weights."""

    def __init__(self, model: Model, recipe: Recipe, hardware: Hardware) -> None:
        self.recipe, self.hardware, self.steps = recipe, hardware, 0
        self.network = model.network.to(hardware.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.ema = copy.deepcopy(self.network).eval()
        self.optimizers = make_optimizers(self.network, recipe, hardware.dtype)
        self.scaler = torch.GradScaler(hardware.device.type, enabled=hardware.dtype == torch.float16)
        self._losses: nn.Module = _WithLoss(_optimised_copy(self.network, hardware), model.loss)
        if process_count() > 1:
            self._losses = DistributedDataParallel(self._losses, find_unused_parameters=True)
        self._weights = list(self.network.parameters())
        self._tensors, self._ema_tensors = _floats(self.network), _floats(self.ema)

    def step(self, pixels: Tensor, targets: Targets, lr_factor: float) -> dict[str, float]:
        """Learns from one batch and returns its loss terms."""
        device = self.hardware.device
        with self.hardware.autocast():
            terms = self._losses(network_input(pixels.to(device, non_blocking=True)), targets.to(device))
        losses = torch.stack([term.float() for term in terms.values()])
        values = dict(zip(terms, losses.tolist(), strict=True))
        if not math.isfinite(sum(values.values())):
            raise MinefireError(
                f"{self.recipe.model}: the loss is not finite at step {self.steps + 1} ({values}). "
                f"Lower `learning_rate` from {self.recipe.learning_rate}, or check the starting weights."
            )
        self.scaler.scale(losses.sum()).backward()
        set_learning_rate(self.optimizers, lr_factor)
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT_NORM, foreach=True)
        for optimizer in self.optimizers:
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        self.steps += 1
        # The EMA averages about the last tenth of the steps, whatever the budget.
        torch._foreach_lerp_(self._ema_tensors, self._tensors, max(10 / (self.steps + 9), 1e-4))
        return values

    def state_dict(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "network": self.network.state_dict(),
            "ema": self.ema.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "scaler": self.scaler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        self.network.load_state_dict(state["network"])
        self.ema.load_state_dict(state["ema"])
        for optimizer, stored in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(stored)
        if state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
