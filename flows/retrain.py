"""The flow over one workspace: fetch what is new, then run each DVC stage that is due."""

import os
import sys
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.states import Cancelled, State

from minefire.core.errors import MinefireError
from minefire.flows.notify import notify, notify_of_failure
from minefire.flows.tasks import collect_from_fleet, plan_stages, retried, run_stage, transfer
from minefire.pipeline.dvc import DvcError, Plan, Stage, clear_empty_lock, imported_sources
from minefire.pipeline.processes.environment import FOLDER, MLFLOW_PAGE
from minefire.pipeline.settings import Params, load_params
from minefire.pipeline.summary import RunSummary
from minefire.pipeline.workspace import DATA_STAGES, PARAMS, WorkspaceBusyError, lock_workspace

_STUDY_STAGES = ("study@", "publish_study@")


@flow(name="minefire-retrain", on_failure=[notify_of_failure])
def retrain(studies: bool = False) -> State[Any] | None:
    """Trains, gates and publishes the candidates. With `studies`, also runs those in `run_studies`."""
    os.chdir(os.environ.get(FOLDER, "."))
    try:
        with lock_workspace():
            _run(load_params(PARAMS), studies)
    except WorkspaceBusyError as error:
        return Cancelled(message=str(error))
    return None


def _run(params: Params, studies: bool) -> None:
    run, move = retried(run_stage, params.retraining), retried(transfer, params.retraining)
    clear_empty_lock()
    if imports := imported_sources():
        move("update", imports)
    retried(collect_from_fleet, params.retraining)(params)

    run(Stage("fingerprint", is_due=True))  # Until it has run, DVC cannot tell what else is due.
    plan: Plan = retried(plan_stages, params.retraining)()
    stages = [
        stage
        for stage in plan.stages
        if stage.name != "fingerprint" and (studies or not stage.name.startswith(_STUDY_STAGES))
    ]
    for stage in stages:
        try:
            run(stage)
        except DvcError as error:
            if stage.name == "validate":
                create_markdown_artifact(_as_code(str(error)), key="validation")
            raise
        if stage.name == "validate":
            if plan.remote:  # Before anything names this version of the data
                move("push", list(DATA_STAGES))
            if params.workers.spread:
                from minefire.flows.spread import spread  # Imports PyTorch

                due = [each.name for each in stages if each.is_due]
                retried(spread, params.retraining)(params, due, plan.remote)
        elif stage.name == "publish":
            _announce(params, RunSummary.load())
    if plan.remote:
        move("push", [stage.name for stage in stages])


def _announce(params: Params, result: RunSummary) -> None:
    links = []
    if page := os.environ.get(MLFLOW_PAGE):
        for name, run_id in result.runs.items():
            run = f"{page}/#/experiments/{result.experiment_id}/runs/{run_id}"
            links.append(f"- {name}: [MLflow run]({run}), [reports]({run}/artifacts)")
    create_markdown_artifact("\n".join([*links, "", "Summary:", "", _as_code(result.summary)]), key="summary")
    if result.promoted:
        text = f"{params.registry.name} version {result.promoted} is the new champion."
        notify("promoted", text, model=params.registry.name, version=result.promoted)


def _as_code(text: str) -> str:
    return "\n".join(f"    {line}" for line in text.splitlines())


def main() -> None:
    """`minefire run` starts this in a process of its own, and reads the outcome from the exit status."""
    state = retrain(studies=True, return_state=True)
    if not state.is_completed():
        error: Any = state.result(raise_on_failure=False)
        if not isinstance(error, MinefireError | OSError):
            raise error
        sys.exit(1 if isinstance(error, DvcError) else f"Error: {error}")  # DVC has printed its own.


if __name__ == "__main__":
    main()
