"""Hands each model that needs training to a work pool, and fetches the results."""

import time
from collections import Counter
from typing import Any
from uuid import UUID

from prefect import get_client, get_run_logger, task
from prefect.client.schemas.filters import FlowRunFilter
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound

from minefire.core.errors import MinefireError
from minefire.pipeline.remote_jobs import RemoteJob, fetch_result, plan_remote_jobs
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import PARAMS
from minefire.registry.store import Registry

_POLL_SECONDS = 2
_UNFINISHED = ["SCHEDULED", "PENDING", "RUNNING"]


@task(name="spread", task_run_name="train on workers")
def spread(params: Params, due_stages: list[str], remote: dict[str, str]) -> None:
    """Leaves each result where its stage looks first, so that the stage has nothing left to train."""
    log = get_run_logger()
    with Registry.open(params.registry.name, create=True) as registry:
        if registry.folder or not remote:
            raise MinefireError(
                f"{PARAMS}: workers.spread needs a DVC remote (`dvc remote add -d`) and an MLflow server "
                "with a store of its own. See docs/deployment.md."
            )
        missing = [
            each for each in plan_remote_jobs(params, due_stages, remote) if not fetch_result(registry, each)
        ]
        _ = registry.experiment_id  # Made once here, or the workers would race to make it.
        running = {_submit(remote_job, params): remote_job for remote_job in missing}
        crashes: Counter[str] = Counter()
        failures = []
        while running:
            time.sleep(_POLL_SECONDS)
            with get_client(sync_client=True) as client:
                states = {run_id: client.read_flow_run(run_id).state for run_id in running}
            for run_id, state in states.items():
                if state is None or not state.is_final():
                    continue
                remote_job = running.pop(run_id)
                if fetch_result(registry, remote_job):
                    log.info("%s is back; %d to go.", remote_job.name, len(running))
                elif state.is_crashed() and crashes[remote_job.name] < params.retraining.retries:
                    crashes[remote_job.name] += 1
                    log.warning("The worker with %s was lost.", remote_job.name)
                    running[_submit(remote_job, params)] = remote_job
                else:
                    failures.append(f"{remote_job.name}: {state.message}")
        if failures:
            raise MinefireError("Training failed on a worker. What finished is kept.\n" + "\n".join(failures))


def _submit(remote_job: RemoteJob, params: Params) -> UUID:
    """Adopts a run that an earlier, killed parent left behind, or else starts one."""
    same = {"name": {"any_": [remote_job.name]}, "state": {"type": {"any_": _UNFINISHED}}}
    with get_client(sync_client=True) as client:
        if unfinished := client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(same), limit=1):
            return unfinished[0].id
    pool = "gpu" if remote_job.job.recipe.model in params.workers.gpu_models else "cpu"
    get_run_logger().info("%s waits for a `minefire worker %s`.", remote_job.name, pool)
    try:
        run: Any = run_deployment(
            f"minefire-train/{pool}",
            # As text, because PostgreSQL reorders an object's keys and so would change the recipe's hash.
            parameters={"remote_job": remote_job.model_dump_json()},
            flow_run_name=remote_job.name,
            timeout=0,
        )
    except ObjectNotFound:
        raise MinefireError(
            "workers.spread needs `minefire serve` to be running in this workspace."
        ) from None
    return run.id
