"""Data-parallel training under `torchrun`, which describes the processes in the environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def process_rank() -> int:
    return int(os.environ.get("RANK", 0))


def is_main_process() -> bool:
    return process_rank() == 0


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if process_count() == 1 or distributed.is_initialized():
        yield
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def from_main_process(value: float, device: torch.device) -> float:
    """The main process's `value`, so that all take the same decision."""
    if process_count() == 1:
        return value
    shared = torch.tensor(value, dtype=torch.float64, device=device)
    distributed.broadcast(shared, 0)
    return shared.item()
