"""Runs in MLflow: parameters, curves and reports."""

import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param

from minefire.core.files import sha256_file
from minefire.registry.store import Registry

TRAINING_PATH = "training"  # In a run's artifacts: the weights that a later training can start from
EXPERIMENT_BUNDLE = "experiment_bundle"  # A run's tag: the hash of a bundle that `dvc exp run` made first


@contextmanager
def new_run(registry: Registry, name: str, tags: Mapping[str, str]) -> Iterator[str]:
    """Yields the run's id. Only a run whose block ended well counts as finished."""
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


def end_abandoned_runs(registry: Registry, tag: str, value: str) -> None:
    """A killed process leaves its run `RUNNING`."""
    query = f"tags.{tag} = '{value}' and attributes.status = 'RUNNING'"
    for run in registry.client.search_runs([registry.experiment_id], query):
        registry.client.set_terminated(run.info.run_id, "KILLED")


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


def log_report(registry: Registry, name: str, folder: Path) -> str:
    """Logs a study or a comparison once, and returns its run."""
    identity = sha256_file(folder / "report.html")
    if known := finished_run(registry, "report_hash", identity):
        return known
    with new_run(registry, name, {"report_hash": identity}) as run_id:
        log_metrics(registry, run_id, [json.loads((folder / "metrics.json").read_bytes())])
        registry.client.log_artifacts(run_id, str(folder))
    return run_id


def _flat(nested: Mapping[str, Any], joint: str, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        name = prefix + re.sub(r"[^\w -]", "_", key)  # MLflow refuses most other signs.
        if isinstance(value, Mapping):
            yield from _flat(value, joint, name + joint)
        else:
            yield name, value
