"""The flow on a worker that shares no disk with the workspace: one model, on the parent's data."""

import json
import os

from prefect import flow, get_run_logger, task

from minefire.core.settings import validated
from minefire.flows.tasks import retried, transfer
from minefire.pipeline.dvc import borrowed_remote
from minefire.pipeline.processes.environment import FOLDER
from minefire.pipeline.workspace import hold


@flow(name="minefire-train")
def train(assignment: str) -> None:
    """Started by `minefire-retrain` when `workers.spread` is set."""
    from minefire.pipeline.assignments import POINTER, Assignment, carry_out, point_at_data  # Imports PyTorch

    os.chdir(os.environ[FOLDER])
    given = validated(Assignment, json.loads(assignment), "the assignment")
    log = get_run_logger()

    @task(name="train", task_run_name="train")
    def train_and_send() -> None:
        carry_out(given, lambda figures: log.info("Epoch %d: loss %.4f", figures["epoch"], figures["loss"]))

    with hold():
        point_at_data(given)
        with borrowed_remote(given.remote):
            retried(transfer, given.retraining)("pull", ["--force", str(POINTER)])
        retried(train_and_send, given.retraining)()
