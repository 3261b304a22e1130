"""A job for another machine. Its data travels through the DVC remote, and its result through MLflow."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from minefire.core.errors import MinefireError
from minefire.core.files import atomic_folder, write_atomically
from minefire.core.settings import Settings
from minefire.data.dataset import Dataset
from minefire.pipeline.data import validated_dataset
from minefire.pipeline.jobs import Job, candidate_job, train_candidate
from minefire.pipeline.lineage import dataset_lock, yaml_text
from minefire.pipeline.scaffold import set_up_dvc
from minefire.pipeline.settings import Params, RetrainingSettings
from minefire.pipeline.warm_start import fetch_weights
from minefire.pipeline.workspace import CHECKPOINTS, DATASET_FILE, VARIANTS
from minefire.registry.store import Registry
from minefire.registry.tracking import (
    finished_run,
    training_run,
)
from minefire.studies.plan import Variant, variants
from minefire.studies.variant import run_variant, variant_folder
from minefire.training.checkpoint import run_folder
from minefire.training.trained import RECORD_NAME
from minefire.training.trainer import Listener

POINTER = Path("dataset.dvc")
_RESULT = "result"  # A run's tag that names the result, and the artifact folder that holds it


class RemoteJob(Settings):
    """A `Job`, with all that a worker needs to fetch its data and send back the result."""

    name: str  # Of the result's folder: a hash of data, recipe and code
    job: Job
    data: list[dict[str, Any]]  # As under `outs` in a .dvc file
    remote: dict[str, str]
    registry: str
    retraining: RetrainingSettings

    @property
    def folder(self) -> Path:
        return (VARIANTS if self.job.row else CHECKPOINTS) / self.name


def plan_remote_jobs(params: Params, due_stages: Iterable[str], remote: dict[str, str]) -> list[RemoteJob]:
    """One for each model that these stages would train. A variant that two studies share gets one."""
    due, dataset = set(due_stages), validated_dataset()
    jobs = [candidate_job(params, model) for model in params.candidates if f"train@{model}" in due]
    for study in params.run_studies:
        if f"study@{study}" in due:
            jobs += [
                Job(recipe=variant.recipe, row=variant.row) for variant in variants(study, params.studies)
            ]
    data = dataset_lock()["stages"]["dataset"]["outs"]
    return [
        RemoteJob(
            name=name,
            job=job,
            data=data,
            remote=remote,
            registry=params.registry.name,
            retraining=params.retraining,
        )
        for name, job in {_result_name(job, dataset): job for job in jobs}.items()
    ]


def fetch_result(registry: Registry, remote_job: RemoteJob) -> bool:
    """Brings the result into this workspace. False if nobody has finished it yet."""
    if any(remote_job.folder.rglob(RECORD_NAME)):
        return True
    if (run_id := finished_run(registry, _RESULT, remote_job.name)) is None:
        return False
    with TemporaryDirectory() as scratch, atomic_folder(remote_job.folder) as folder:
        shutil.copytree(
            registry.artifacts(run_id).download_artifacts(_RESULT, scratch), folder, dirs_exist_ok=True
        )
    return True


def write_data_pointer(remote_job: RemoteJob) -> None:
    """Prepares the worker's folder, so that pulling `POINTER` gives the parent's version of the data."""
    set_up_dvc(Path())
    write_atomically(POINTER, yaml_text({"outs": remote_job.data}))


def run_remote_job(remote_job: RemoteJob, listener: Listener) -> None:
    job, dataset = remote_job.job, Dataset.load(DATASET_FILE)
    with Registry.open(remote_job.registry) as registry:
        if job.start_run:
            fetch_weights(registry, job.start_run, Path(job.recipe.weights))
        if _result_name(job, dataset) != remote_job.name:
            raise MinefireError(
                "This worker would not train what the workspace asked for: its minefire or its starting "
                "weights differ. Install the same version on every machine."
            )
        tags = {_RESULT: remote_job.name, "training": remote_job.name}
        tags |= {"data_hash": dataset.digest, "worker_folder": str(Path.cwd())}
        name = job.row or job.recipe.model
        with training_run(registry, name, job.recipe.model_dump(), tags) as (run_id, to_mlflow):
            listeners = [listener, to_mlflow]
            if job.row:
                run_variant(Variant(job.row, job.recipe), dataset, VARIANTS, listeners)
            else:
                train_candidate(job, dataset, listeners)
            registry.artifacts(run_id).log_artifacts(str(remote_job.folder), _RESULT)


def _result_name(job: Job, dataset: Dataset) -> str:
    if job.row:
        return variant_folder(Variant(job.row, job.recipe), dataset, VARIANTS).name
    return run_folder(CHECKPOINTS, job.recipe, dataset).name
