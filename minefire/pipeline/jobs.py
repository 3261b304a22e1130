"""One model to train, described so that any machine with the same data and code can do it."""

import logging
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.core.settings import Settings
from minefire.data.dataset import Dataset
from minefire.models.recipe import Recipe
from minefire.pipeline.settings import Params
from minefire.pipeline.warm_start import from_champion
from minefire.pipeline.workspace import CHECKPOINTS, DATASET_FILE, SCRATCH
from minefire.training.checkpoint import run_folder
from minefire.training.trained import RECORD_NAME
from minefire.training.trainer import Listener, train

log = logging.getLogger(__name__)


class Job(Settings):
    """One model to train."""

    recipe: Recipe
    row: str | None = None  # A study's row; None for a candidate
    start_run: str | None = None  # The MLflow run that holds the file named in `recipe.weights`
    processes: int = 1


def candidate_job(params: Params, model: str) -> Job:
    job = Job(recipe=params.recipe(model), processes=params.training.processes)
    if not params.training.from_champion:
        return job
    recipe, start_run = from_champion(job.recipe, params)
    return job.model_copy(update={"recipe": recipe, "start_run": start_run})


def train_candidate(job: Job, dataset: Dataset, listeners: Sequence[Listener] = ()) -> Path:
    """Returns the trained model's folder, at once if this workspace or a worker has filled it."""
    folder = run_folder(CHECKPOINTS, job.recipe, dataset)
    if (folder / RECORD_NAME).exists():
        log.info("%s is already trained on this data with these settings.", job.recipe.model)
    elif job.processes == 1:
        train(job.recipe, dataset, CHECKPOINTS, listeners)
    else:
        recipe_file = SCRATCH / "recipe.json"
        write_atomically(recipe_file, job.recipe.model_dump_json())
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--rdzv-backend=c10d"]
        torchrun += [
            "--rdzv-endpoint=127.0.0.1:0",
            "--local-addr=127.0.0.1",
            f"--nproc-per-node={job.processes}",
        ]
        if subprocess.run([*torchrun, "-m", __name__, str(recipe_file)], check=False).returncode:
            raise MinefireError(
                f"Training {job.recipe.model} in {job.processes} processes failed: see above."
            )
    return folder


if __name__ == "__main__":  # Each of torchrun's processes
    train(Recipe.model_validate_json(Path(sys.argv[1]).read_bytes()), Dataset.load(DATASET_FILE), CHECKPOINTS)
