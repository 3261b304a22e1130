"""Turns a bundle folder into a registered version."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from mlflow import pyfunc
from mlflow.models import Model

from minefire.core.bundle import BUNDLE_PATH, MANIFEST_NAME, Manifest, bundle_hash, verify_bundle
from minefire.registry.store import MODEL_PATH, Registry, Version
from minefire.registry.tracking import log_parameters, new_run


def register_bundle(
    registry: Registry, folder: Path, log_more: Callable[[str], None] = lambda run_id: None
) -> Version:
    """Returns the bundle's version, making it if there is none. `log_more` adds to the version's run."""
    manifest, identity = verify_bundle(folder), bundle_hash(folder)
    if known := registry.versions(identity):
        if not registry.has_files(known[0]):
            log_more(known[0].run_id)
            _upload(registry, known[0].run_id, folder, manifest)
        return known[0]

    tags = {
        "bundle_hash": identity,
        "model": manifest.model,
        "data_hash": manifest.lineage.data_hash,
        "code_version": manifest.lineage.code_version,
    }
    with new_run(registry, manifest.model, tags) as run_id:
        log_parameters(registry, run_id, manifest.lineage.parameters)
        log_more(run_id)
        _upload(registry, run_id, folder, manifest)
    with registry.lock():
        version = next(iter(registry.versions(identity)), None) or create_version(registry, run_id, tags)
    registry.client.update_run(version.run_id, name=f"{manifest.model}, version {version.number}")
    return version


def create_version(registry: Registry, run_id: str, tags: dict[str, str], description: str = "") -> Version:
    registry.create_model(registry.name)
    # A `runs:/` source cannot be downloaded through a server.
    source = f"{registry.client.get_run(run_id).info.artifact_uri}/{MODEL_PATH}"
    return Version.of(
        registry.client.create_model_version(registry.name, source, run_id, tags, description=description)
    )


def _upload(registry: Registry, run_id: str, folder: Path, manifest: Manifest) -> None:
    model = Model(artifact_path=MODEL_PATH, run_id=run_id)
    pyfunc.add_to_model(model, loader_module="minefire.registry.pyfunc", data=BUNDLE_PATH)
    with tempfile.TemporaryDirectory() as scratch:
        model.save(str(Path(scratch, "MLmodel")))
        registry.artifacts(run_id).log_artifacts(scratch, MODEL_PATH)
    for name in (*manifest.files, MANIFEST_NAME):
        registry.artifacts(run_id).log_artifact(str(folder / name), f"{MODEL_PATH}/{BUNDLE_PATH}")
