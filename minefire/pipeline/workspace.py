"""What lies where in a workspace, which is always the working folder, and who may use it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from minefire.core.errors import MinefireError
from minefire.core.settings import read_yaml, validated
from minefire.registry.settings import RegistrySettings

PARAMS = Path("params.yaml")
STAGES = Path("dvc.yaml")
FLEET_SOURCE = Path("data/fleet")
CLIPS = Path("clips")

# DVC's outputs. dvc.yaml names the same paths.
DATA_STAGES = ("dataset", "validate")
FINGERPRINTS = Path("outputs/fingerprints")
DATASET = Path("outputs/dataset")
DATASET_FILE = DATASET / "dataset.json"
VALIDATION = Path("outputs/validation")
VALIDATED = Path("outputs/validated.txt")
MODELS = Path("outputs/models")
BUNDLES = Path("outputs/bundles")
REPORTS = Path("outputs/reports")
METRICS = Path("outputs/metrics")
PLOTS = Path("outputs/plots")
COMPARISON = Path("outputs/comparison")
STUDIES = Path("outputs/studies")

# Decisions that cannot be worked out again: worth a backup.
STATE = Path("state")
ROLLED_BACK = STATE / "rolled-back"

# Deleting these costs only time and Prefect's history.
SCRATCH = Path(".minefire")
CHECKPOINTS = SCRATCH / "checkpoints"
VARIANTS = SCRATCH / "variants"
PUBLICATION = SCRATCH / "publication.json"

_LEAST_MEGABYTES = 50  # On a full disk, Prefect tries to start its server for ever.
_HELD = "MINEFIRE_HELD_WORKSPACE"  # Tells the holder's own child processes that they may go on


class WorkspaceBusyError(MinefireError):
    pass


def is_workspace(folder: Path) -> bool:
    return (folder / PARAMS).is_file() and (folder / STAGES).is_file()


def require_workspace() -> None:
    if not is_workspace(Path.cwd()):
        raise MinefireError(
            f"{Path.cwd()}: not a workspace, which has {PARAMS} and {STAGES}. "
            "Go to one, or make one with `minefire init DIR`."
        )


def registry_name() -> str:
    """Reads no other setting, so that a mistake elsewhere in params.yaml cannot block a rollback."""
    if not PARAMS.exists():
        return "minefire"
    content = read_yaml(PARAMS)
    section = content.get("registry") if isinstance(content, dict) else None
    return validated(RegistrySettings, section, f"{PARAMS}, under `registry`").name


def is_held() -> bool:
    """Whether this process belongs to a run that holds the workspace."""
    return os.environ.get(_HELD) == str(Path.cwd())


@contextmanager
def hold() -> Iterator[None]:
    """Keeps other runs out. The system frees the lock if this process dies."""
    if (free := shutil.disk_usage(".").free // 10**6) < _LEAST_MEGABYTES:
        raise MinefireError(
            f"{Path.cwd()}: the disk has only {free} MB free. Make room, and run again. "
            "`dvc gc --workspace` frees the data of earlier versions, which then cannot be restored."
        )
    if is_held():
        yield
        return
    lock = FileLock(SCRATCH / "run.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise WorkspaceBusyError(
            f"{Path.cwd()}: another run is using this workspace. Wait for it to end."
        ) from None
    os.environ[_HELD] = str(Path.cwd())
    try:
        yield
    finally:
        del os.environ[_HELD]
        lock.release()
