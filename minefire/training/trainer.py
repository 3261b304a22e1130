"""The one training loop."""

import copy
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import torch

from minefire.core.errors import MinefireError
from minefire.core.progress import progress
from minefire.data.dataset import Dataset
from minefire.models.detectors import build_model
from minefire.models.recipe import Recipe
from minefire.models.weights import load_starting_weights
from minefire.training.batches import TrainingBatches
from minefire.training.checkpoint import (
    CHECKPOINT_NAME,
    RunState,
    restore_checkpoint,
    run_folder,
    save_checkpoint,
)
from minefire.training.distributed import from_main_process, is_main_process, process_count, process_group
from minefire.training.hardware import Hardware, set_up_hardware
from minefire.training.learner import Learner
from minefire.training.optimizers import lr_factor
from minefire.training.trained import RECORD_NAME, TrainedModel
from minefire.training.validation import Validation

log = logging.getLogger(__name__)

Listener = Callable[[dict[str, float]], None]

_VALIDATIONS = 12
_CHECKPOINT_SECONDS = 10
_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


def train(
    recipe: Recipe, dataset: Dataset, checkpoints: Path, listeners: Sequence[Listener] = ()
) -> TrainedModel:
    """Returns the EMA weights that scored best on `val`. Each listener gets each epoch's metrics.

    A run that was killed goes on from its checkpoint, and one that finished is not repeated.
    """
    folder = run_folder(checkpoints, recipe, dataset)
    if (folder / RECORD_NAME).exists():
        log.info("%s is already trained on this data with these settings.", recipe.model)
        return TrainedModel.load(folder)
    for split in ("train", "val"):
        if not any(len(sample.boxes) for sample in dataset.split(split)):
            raise MinefireError(f"The `{split}` split has no boxes. Add labelled images from more scenes.")
    if recipe.batch_size < 2 * process_count():
        raise MinefireError(
            f"{recipe.model}: `batch_size` must be at least {2 * process_count()} for BatchNorm."
        )

    hardware = set_up_hardware()
    log.info("Training %s on %s.", recipe.model, hardware)
    with process_group(hardware.device):
        run = _Run(recipe, dataset, hardware, folder)
        run.fit(listeners)
    network = run.learner.ema.cpu()
    if is_main_process():
        network.load_state_dict(run.state.best_weights)
    trained = TrainedModel(recipe, dataset.classes, network, run.state.history, dataset.digest)
    if is_main_process():
        trained.save(folder)
        (folder / CHECKPOINT_NAME).unlink(missing_ok=True)
    return trained


class _Run:
    def __init__(self, recipe: Recipe, dataset: Dataset, hardware: Hardware, folder: Path) -> None:
        self.recipe, self.hardware, self.folder = recipe, hardware, folder
        torch.manual_seed(recipe.seed)
        model = build_model(recipe, len(dataset.classes))
        load_starting_weights(model.network, recipe.weights)
        self.learner = Learner(model, recipe, hardware)
        self.state: RunState = restore_checkpoint(folder, self.learner)
        self.batches = TrainingBatches(dataset.split("train"), recipe)
        self.validation = Validation(dataset.split("val"), dataset.classes, recipe.image_size)
        self.started = time.monotonic() - self.state.seconds
        self.bar = progress(
            None,
            recipe.model,
            total=1,
            initial=self.state.done,
            bar_format=_BAR,
            disable=not is_main_process(),
        )

    def fit(self, listeners: Sequence[Listener]) -> None:
        state, saved = self.state, time.monotonic()
        with self.bar:
            while state.done < 1 and not self._should_stop_early():
                marks_passed = int(state.done * _VALIDATIONS)
                metrics = self._train_epoch()
                if not is_main_process():
                    continue
                overdue = state.epoch - state.scored_epoch >= self.recipe.patience / 4
                if overdue or int(state.done * _VALIDATIONS) > marks_passed:
                    metrics |= self._score()
                state.seconds = metrics["seconds"] = time.monotonic() - self.started
                state.history.append(metrics)
                if state.scored_epoch == state.epoch or time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    save_checkpoint(self.folder, self.learner, state)
                    saved = time.monotonic()
                for listener in listeners:
                    listener(metrics)

    def _should_stop_early(self) -> bool:
        stalled = self.state.scored_epoch - self.state.best_epoch >= self.recipe.patience
        if stalled and is_main_process():
            log.info("Stopping early: no better score on val since epoch %d.", self.state.best_epoch)
        return bool(from_main_process(stalled, self.hardware.device))

    def _progress(self) -> float:
        spent = self.learner.steps / (self.recipe.epochs * self.batches.steps_per_epoch)
        if self.recipe.minutes:
            spent = max(spent, (time.monotonic() - self.started) / (60 * self.recipe.minutes))
        return from_main_process(min(spent, 1), self.hardware.device)

    def _train_epoch(self) -> dict[str, float]:
        state, began, first_step = self.state, time.monotonic(), self.learner.steps
        state.epoch += 1
        torch.manual_seed(self.recipe.seed * 100_003 + state.epoch)
        totals: dict[str, float] = defaultdict(float)
        for pixels, targets in self.batches.epoch(state.epoch, self.hardware.device):
            factor = lr_factor(self.recipe, state.done)
            for term, value in self.learner.step(pixels, targets, factor).items():
                totals[term] += value
            state.done = self._progress()
            self.bar.update(state.done - self.bar.n)
            if state.done >= 1:
                break
        steps = self.learner.steps - first_step
        return {
            "epoch": state.epoch,
            "images": steps * self.recipe.batch_size,
            "images_per_second": steps * self.recipe.batch_size / (time.monotonic() - began),
            "learning_rate": factor * self.recipe.learning_rate,
            "loss": sum(totals.values()) / steps,
        } | {f"loss_{term}": total / steps for term, total in totals.items()}

    def _score(self) -> dict[str, float]:
        state, scores = self.state, self.validation.score(self.learner.ema, self.hardware).as_dict()
        state.scored_epoch = state.epoch
        if (fitness := scores["map50"] + scores["map50_95"]) > state.best_fitness:
            state.best_fitness, state.best_epoch = fitness, state.epoch
            state.best_weights = copy.deepcopy(self.learner.ema.state_dict())
        self.bar.set_postfix_str(f"epoch {state.epoch}, val mAP50 {scores['map50']:.3f}", refresh=False)
        return {"val_map50": scores["map50"], "val_map50_95": scores["map50_95"]}
