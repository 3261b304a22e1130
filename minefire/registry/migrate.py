"""Copies the embedded registry to a server, with its runs, version numbers, verdicts and aliases."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Param

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.core.progress import progress
from minefire.registry.aliases import set_alias, write_status
from minefire.registry.embedded import MOVED
from minefire.registry.store import Registry, Version, without_credentials
from minefire.registry.tracking import finished_run, new_run
from minefire.registry.versions import create_version

log = logging.getLogger(__name__)


def migrate(source: Registry, target: Registry) -> None:
    """Goes on where an interrupted copy stopped. The embedded store is kept, but no longer used."""
    if Path(MOVED).exists():
        raise MinefireError(f"{MOVED}: this registry has already moved.")
    versions, present = source.versions(), target.versions()
    if _identities(present) != _identities(versions)[: len(present)]:
        raise MinefireError(
            f"The server already has other versions of {target.name}, so the numbers could not be kept. "
            "Delete that model there, or use an empty store."
        )
    run_ids = dict.fromkeys([*(version.run_id for version in versions), *_finished_runs(source)])
    copies = {run_id: _copy_run(source, target, run_id) for run_id in progress(run_ids, "Copying runs")}
    with target.lock():
        for version in versions[len(present) :]:
            card = source.client.get_model_version(source.name, str(version.number)).description or ""
            # MLflow counts by itself, so the number of a deleted version has to be used up.
            while (
                made := create_version(target, copies[version.run_id], version.tags, card)
            ).number < version.number:
                target.client.delete_model_version(target.name, str(made.number))
            if made.number != version.number:
                raise MinefireError(
                    f"The server has used up number {version.number} of {target.name}. "
                    "Delete that model there."
                )
        for alias, number in source.aliases().items():
            set_alias(target, alias, target.get(number))
        for version in target.versions():
            write_status(target, version)  # Its link names the run.
    write_atomically(Path(MOVED), without_credentials(target.uri) + "\n")
    log.info("Moved %d versions of %s and %d runs to the server.", len(versions), source.name, len(copies))


def _identities(versions: list[Version]) -> list[tuple[int, str]]:
    return [(version.number, version.bundle_hash) for version in versions]


def _finished_runs(registry: Registry) -> list[str]:
    runs = registry.client.search_runs(
        [registry.experiment_id], "attributes.status = 'FINISHED'", max_results=50_000
    )
    return [run.info.run_id for run in runs]


def _copy_run(source: Registry, target: Registry, run_id: str) -> str:
    if known := finished_run(target, "copied_from", run_id):
        return known
    run = source.client.get_run(run_id)
    with (
        new_run(target, run.info.run_name, run.data.tags | {"copied_from": run_id}) as copy,
        TemporaryDirectory() as scratch,
    ):
        metrics = [
            point for key in run.data.metrics for point in source.client.get_metric_history(run_id, key)
        ]
        target.client.log_batch(copy, metrics, [Param(*pair) for pair in run.data.params.items()])
        target.artifacts(copy).log_artifacts(source.artifacts(run_id).download_artifacts("", scratch))
    return copy
