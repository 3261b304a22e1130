"""Runs in MLflow: parameters, curves and reports."""

import json
import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow.entities import Metric, Param
from mlflow.utils.git_utils import get_git_commit

from minefire.core.files import sha256_file
from minefire.registry.store import MLFLOW_ERRORS, Registry

log = logging.getLogger(__name__)

TRAINING_PATH = "training"  # In a run's artifacts: the weights that a later training can start from
EXPERIMENT_BUNDLE = "experiment_bundle"  # A run's tag: the hash of a bundle that `dvc exp run` made first


@contextmanager
def new_run(registry: Registry, name: str, tags: Mapping[str, str]) -> Iterator[str]:
    """Yields the run's id. Only a run whose block ended well counts as finished."""
    if commit := get_git_commit(str(Path.cwd())):  # Of the workspace
        tags = {"mlflow.source.git.commit": commit, **tags}
    run_id = registry.client.create_run(registry.experiment_id, tags=dict(tags), run_name=name).info.run_id
    status = "FAILED"
    try:
        yield run_id
        status = "FINISHED"
    finally:
        registry.client.set_terminated(run_id, status)


def finished_run(registry: Registry, tag: str, value: str) -> str | None:
    query = f"tags.{tag} = '{value}' and attributes.status = 'FINISHED'"
    runs = registry.client.search_runs([registry.experiment_id], query, max_results=1)
    return runs[0].info.run_id if runs else None


def run_parameters(registry: Registry, run_id: str) -> dict[str, str]:
    return dict(registry.client.get_run(run_id).data.params)


def log_parameters(registry: Registry, run_id: str, parameters: Mapping[str, Any]) -> None:
    registry.client.log_batch(
        run_id, params=[Param(key, str(value)) for key, value in _flat(parameters, ".")]
    )


def log_metrics(registry: Registry, run_id: str, rows: Iterable[Mapping[str, Any]]) -> None:
    """A row with an `epoch` is one step of its curves."""
    now = round(time.time() * 1000)
    metrics = [
        Metric(key, value, now, int(row.get("epoch", 0)))
        for row in rows
        for key, value in _flat(row, "_")
        if key != "epoch" and isinstance(value, int | float)
    ]
    registry.client.log_batch(run_id, metrics=metrics)


@contextmanager
def training_run(
    registry: Registry, name: str, recipe: Mapping[str, Any], tags: Mapping[str, str]
) -> Iterator[tuple[str, Callable[[Mapping[str, Any]], None]]]:
    """Yields a run's id, and a listener that logs each epoch to it. `tags["training"]` identifies it."""
    query = f"tags.training = '{tags['training']}' and attributes.status = 'RUNNING'"
    for run in registry.client.search_runs([registry.experiment_id], query):  # Left by a killed process
        registry.client.set_terminated(run.info.run_id, "KILLED")
    with new_run(registry, f"{name}, training", tags) as run_id:
        log_parameters(registry, run_id, recipe)

        def listener(row: Mapping[str, Any]) -> None:
            try:
                log_metrics(registry, run_id, [row])
            except MLFLOW_ERRORS:  # A point of a curve is not worth a training.
                log.warning("MLflow did not take epoch %s.", row.get("epoch"))

        yield run_id, listener


def log_text(registry: Registry, run_id: str, text: str, path: str) -> None:
    folder, _, name = path.rpartition("/")
    with TemporaryDirectory() as scratch:
        Path(scratch, name).write_text(text, encoding="utf-8")
        registry.artifacts(run_id).log_artifacts(scratch, folder)


def log_report(registry: Registry, name: str, folder: Path) -> str:
    """Logs a study or a comparison once, and returns its run."""
    identity = sha256_file(folder / "report.html")
    if known := finished_run(registry, "report_hash", identity):
        return known
    with new_run(registry, f"report: {name}", {"report_hash": identity}) as run_id:
        log_metrics(registry, run_id, [json.loads((folder / "metrics.json").read_bytes())])
        registry.artifacts(run_id).log_artifacts(str(folder))
    return run_id


def _flat(nested: Mapping[str, Any], joint: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        name = prefix + re.sub(r"[^\w -]", "_", key)  # MLflow refuses most other signs.
        if isinstance(value, Mapping):
            yield from _flat(value, joint, name + joint)
        else:
            yield name, value
