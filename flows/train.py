"""The flow on a worker that shares no disk with the workspace: one model, on the parent's data."""

import json
import os

from prefect import flow, get_run_logger, task

from minefire.core.settings import validated
from minefire.flows.tasks import retried, transfer
from minefire.pipeline.dvc import temporary_remote
from minefire.pipeline.processes.environment import FOLDER
from minefire.pipeline.workspace import lock_workspace


@flow(name="minefire-train")
def train(remote_job: str) -> None:
    """Started by `minefire-retrain` when `workers.spread` is set."""
    from minefire.pipeline.remote_jobs import (  # Imports PyTorch
        POINTER,
        RemoteJob,
        run_remote_job,
        write_data_pointer,
    )

    os.chdir(os.environ[FOLDER])
    given = validated(RemoteJob, json.loads(remote_job), "the job")
    log = get_run_logger()

    @task(name="train", task_run_name="train")
    def train_and_send() -> None:
        run_remote_job(given, lambda row: log.info("Epoch %d: loss %.4f", row["epoch"], row["loss"]))

    with lock_workspace():
        write_data_pointer(given)
        with temporary_remote(given.remote):
            retried(transfer, given.retraining)("pull", ["--force", str(POINTER)])
        retried(train_and_send, given.retraining)()
