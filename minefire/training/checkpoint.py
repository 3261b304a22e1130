"""Checkpoints, from which a killed run resumes exactly."""

import hashlib
import io
import logging
import pickle
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from minefire.core.code_version import code_hash
from minefire.core.files import write_atomically
from minefire.data.dataset import Dataset
from minefire.models.catalogue import training_code
from minefire.models.recipe import Recipe
from minefire.models.weights import weights_hash
from minefire.training.learner import Learner

log = logging.getLogger(__name__)

CHECKPOINT_NAME = "checkpoint.pt"


@dataclass
class RunState:
    """A run's progress, best weights and history."""

    epoch: int = 0
    seconds: float = 0
    done: float = 0  # The fraction of the budget that is spent
    scored_epoch: int = 0
    best_epoch: int = 0
    best_fitness: float = -1
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)


def run_folder(checkpoints: Path, recipe: Recipe, dataset: Dataset) -> Path:
    """Other data, settings, starting weights or code make another run."""
    start = weights_hash(recipe.weights)
    identity = recipe.model_dump_json() + dataset.digest + start + code_hash(*training_code(recipe.model))
    return checkpoints / f"{recipe.model}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


def save_checkpoint(folder: Path, learner: Learner, state: RunState) -> None:
    content = io.BytesIO()  # Writing to a full disk itself, PyTorch would hide the cause.
    torch.save({"learner": learner.state_dict(), "state": vars(state)}, content)
    write_atomically(folder / CHECKPOINT_NAME, content.getvalue())


def restore_checkpoint(folder: Path, learner: Learner) -> RunState:
    """Puts the last checkpoint into `learner`. Without one, the run starts afresh."""
    path = folder / CHECKPOINT_NAME
    if not path.exists():
        return RunState()
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
        log.warning("%s is damaged, so training starts again.", path)
        return RunState()
    learner.load_state_dict(stored["learner"])
    state = RunState(**stored["state"])
    log.info("Resuming after epoch %d.", state.epoch)
    return state
