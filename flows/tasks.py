"""The steps of a run, as Prefect tasks."""

from pathlib import Path
from typing import Any

from prefect import Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import deployment
from prefect.states import Completed, State

from minefire.core.errors import TransientError
from minefire.fleet.collect import collect
from minefire.pipeline.dvc import Plan, Stage, read_plan, run_dvc
from minefire.pipeline.settings import Params, RetrainingSettings


def retried(step: Task[..., Any], settings: RetrainingSettings) -> Task[..., Any]:
    """Tries again after a fault that may pass, and never after one that needs a person."""
    return step.with_options(
        retries=settings.retries,
        retry_delay_seconds=settings.retry_seconds,
        retry_condition_fn=_is_transient,
        cache_policy=NO_CACHE,
    )


def _is_transient(task: Any, task_run: Any, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)


def _dvc(*arguments: str) -> None:
    # A worker prints Prefect's log, so only a run from the terminal needs the echo.
    run_dvc(*arguments, on_line=get_run_logger().info, echo=deployment.id is None)


@task(name="dvc stage", task_run_name="{stage.name}")
def run_stage(stage: Stage) -> State[Any] | None:
    if not stage.is_due:
        return Completed(name="Unchanged")
    _dvc("repro", "--single-item", stage.name)
    return None


@task(name="dvc transfer", task_run_name="{command}")
def transfer(command: str, targets: list[str]) -> None:
    _dvc(command, *targets)


@task(name="plan", task_run_name="plan")
def plan_stages() -> Plan:
    return read_plan()


@task(name="fleet collect", task_run_name="fleet collect")
def collect_from_fleet(params: Params) -> None:
    get_run_logger().info("%s", collect(params.fleet, Path.cwd(), params.data.classes).summary)
