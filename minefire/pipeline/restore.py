"""Makes a workspace with the data and settings behind a registered version."""

import contextlib
import shutil
from pathlib import Path

from ruamel.yaml import YAML

from minefire.core.errors import MinefireError
from minefire.core.files import atomic_folder
from minefire.data.dataset import Dataset
from minefire.pipeline.dvc import DvcError, data_stores, run_dvc, temporary_remote
from minefire.pipeline.lineage import LINEAGE_PATH
from minefire.pipeline.scaffold import make_workspace
from minefire.pipeline.workspace import DATA_STAGES, DATASET_FILE, PARAMS, SCRATCH, STAGES
from minefire.registry.store import Registry, Version


def restore(registry: Registry, version: Version, out: Path) -> None:
    """The images come from this workspace's DVC cache, or else from its remote."""
    if out.exists() and any(out.iterdir()):
        raise MinefireError(f"{out}: is not empty. Choose a new folder.")
    if not registry.artifacts(version.run_id).list_artifacts(LINEAGE_PATH):
        raise MinefireError(f"Version {version.number} was not made by the pipeline, so it records no data.")
    with atomic_folder(out) as folder:
        (folder / SCRATCH).mkdir()
        lineage = Path(
            registry.artifacts(version.run_id).download_artifacts(LINEAGE_PATH, str(folder / SCRATCH))
        )
        make_workspace(folder, (lineage / PARAMS).read_text(encoding="utf-8-sig"))
        shutil.move(lineage / "dvc.lock", folder)
        _freeze_data(folder / STAGES)
        _pull(folder, version)
        if not Dataset.load(folder / DATASET_FILE).has_digest(version.tags["data_hash"]):
            raise MinefireError(
                f"The data that version {version.number} names is not what it was trained on."
            )


def _freeze_data(file: Path) -> None:
    """Keeps a run from reading today's sources. `dvc freeze` refuses stages that use variables."""
    yaml = YAML()
    graph = yaml.load(file)
    for stage in DATA_STAGES:
        graph["stages"][stage].insert(0, "frozen", True)
    yaml.dump(graph, file)


def _pull(folder: Path, version: Version) -> None:
    stores = data_stores()
    with contextlib.chdir(folder):
        for store in stores:
            with contextlib.suppress(DvcError), temporary_remote(store):
                run_dvc("pull", *DATA_STAGES, echo=False)
                return
    raise MinefireError(
        f"The data of version {version.number} is in neither this workspace's DVC cache nor its remote. "
        "Run this in the workspace that made it, or in one with the same remote and its credentials."
    )
