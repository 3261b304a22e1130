"""Trains the verifier's head on stored features."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from minefire.core.progress import progress
from minefire.models.losses.task_aligned import task_aligned_loss
from minefire.models.network import Targets
from minefire.training.hardware import Hardware
from minefire.training.muon import Muon
from minefire.verifier.features import Features
from minefire.verifier.network import VerifierHead

_BATCH_SIZE = 16
_WEIGHT_DECAY = 0.05
_CHANNEL_DROPOUT = 0.15  # The only augmentation that stored features allow
_WARM_UP = 0.03


def train_head(
    head: VerifierHead, features: Sequence[Features], epochs: int, rate: float, hardware: Hardware
) -> None:
    """Changes `head` in place, and leaves it in evaluation mode."""
    head.train().to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    dtype = torch.bfloat16 if hardware.dtype == torch.bfloat16 else torch.float32
    kernels, others = (
        [each for each in head.parameters() if (each.ndim > 1) == is_kernel] for is_kernel in (1, 0)
    )
    optimizers = (
        Muon([{"params": kernels, "lr": rate, "weight_decay": _WEIGHT_DECAY}], 0.9, dtype),
        torch.optim.AdamW(others, rate, weight_decay=0, fused=True),
    )
    rng = np.random.default_rng(0)
    batches = [batch for _ in range(epochs) for batch in _batches(features, rng)]
    for index, batch in enumerate(progress(batches, "Training the verifier", unit=" steps")):
        done = index / len(batches)
        tokens = torch.stack([each.tokens() for each in batch]).to(hardware.device, dtype).permute(0, 3, 1, 2)
        with torch.autocast(hardware.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            outputs = head(F.dropout2d(tokens, _CHANNEL_DROPOUT))
        targets = _targets(batch).to(hardware.device)
        terms = task_aligned_loss(outputs, targets, torch.empty(0, *batch[0].size), use_mpdiou=True)
        torch.stack(list(terms.values())).sum().backward()
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = rate * min(0.05 + done / _WARM_UP, 1) * (1 - done)
            optimizer.step()
            optimizer.zero_grad()
    head.eval()


def _batches(features: Sequence[Features], rng: Generator) -> list[list[Features]]:
    """Shuffled, with one size in each."""
    by_size = defaultdict(list)
    for index in rng.permutation(len(features)):
        by_size[features[index].size].append(features[index])
    batches = []
    for alike in by_size.values():
        count = max(len(alike) // _BATCH_SIZE, 1)
        batches += [alike[first::count] for first in range(count)]
    return [batches[index] for index in rng.permutation(len(batches))]


def _targets(batch: Sequence[Features]) -> Targets:
    def padded(rows: list[np.ndarray], empty: Tensor) -> Tensor:
        """`empty` sees to it that there is a column."""
        tensors = [torch.from_numpy(row) for row in rows]
        return pad_sequence([*tensors, empty], batch_first=True, padding_value=empty.min().item())[:-1]

    examples = [each.example for each in batch]
    return Targets(
        padded([each.boxes for each in examples], torch.zeros(1, 4)),
        padded([each.class_ids for each in examples], torch.tensor([-1])),
        torch.from_numpy(np.array([each.labelled for each in examples])),
    )
