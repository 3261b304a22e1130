"""The workspace's registry, and the record of the data and settings behind a version."""

import io
import os
from contextlib import chdir
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from minefire.core.settings import read_yaml
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import DATA_STAGES, experiment_name
from minefire.registry.store import Registry
from minefire.registry.tracking import log_text

LINEAGE_PATH = "lineage"  # In a run's artifacts


def yaml_text(content: Any) -> str:
    text = io.StringIO()
    YAML().dump(content, text)
    return text.getvalue()


def open_registry(params: Params) -> Registry:
    """`dvc exp run --temp` works in a copy of the workspace, and gives the original in DVC_ROOT."""
    with chdir(os.environ["DVC_ROOT"] if experiment_name() else "."):
        return Registry.open(params.registry.name, create=True)


def log_lineage(registry: Registry, run_id: str, params: Params) -> None:
    """Logs the settings as loaded, not as written: comments and node addresses may hold secrets."""
    settings = yaml_text(params.model_dump(mode="json", exclude={"fleet"}))
    log_text(registry, run_id, settings, f"{LINEAGE_PATH}/params.yaml")
    log_text(registry, run_id, yaml_text(dataset_lock()), f"{LINEAGE_PATH}/dvc.lock")


def dataset_lock() -> dict[str, Any]:
    """dvc.lock with only the stages that name this version of the data and its report."""
    lock = read_yaml(Path("dvc.lock"))
    return {"schema": lock["schema"], "stages": {stage: lock["stages"][stage] for stage in DATA_STAGES}}
