"""Trains one candidate. Its checkpoints lie outside the stage's output, which DVC deletes first."""

import logging
import shutil
from contextlib import ExitStack

from minefire.core.errors import MinefireError
from minefire.pipeline.data import validated_dataset
from minefire.pipeline.jobs import candidate_job, train_candidate
from minefire.pipeline.lineage import open_registry
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import CHECKPOINTS, FINGERPRINTS, MODELS
from minefire.registry.store import MLFLOW_ERRORS
from minefire.registry.tracking import training_run
from minefire.training.checkpoint import run_folder
from minefire.training.trained import RECORD_NAME

log = logging.getLogger(__name__)


def run(params: Params, model: str) -> None:
    job, dataset = candidate_job(params, model), validated_dataset()
    trained = run_folder(CHECKPOINTS, job.recipe, dataset)
    with ExitStack() as stack:
        listeners = []
        if not (trained / RECORD_NAME).exists():
            tags = {"training": trained.name, "data_hash": dataset.digest}
            try:
                registry = stack.enter_context(open_registry(params))
                listeners.append(
                    stack.enter_context(training_run(registry, model, job.recipe.model_dump(), tags))[1]
                )
            except (MinefireError, *MLFLOW_ERRORS):  # The publish stage needs MLflow, and will say why.
                log.warning("MLflow cannot be used, so this training shows there only once it is published.")
        train_candidate(job, dataset, listeners)
    shutil.copytree(trained, MODELS / model, dirs_exist_ok=True)
    # New code may give the same weights and another graph, which has to be exported too.
    shutil.copyfile(FINGERPRINTS / f"train@{model}", MODELS / model / "fingerprint.txt")
    # Nightly retraining would fill the disk with earlier runs, whose results DVC's cache holds anyway.
    for folder in CHECKPOINTS.iterdir():
        if folder != trained and folder.name.rpartition("-")[0] == model:
            shutil.rmtree(folder)
