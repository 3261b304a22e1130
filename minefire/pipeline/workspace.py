"""The layout of a workspace, which is always the working folder, and its lock."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from minefire.core.errors import MinefireError

PARAMS = Path("params.yaml")
STAGES = Path("dvc.yaml")
TEMPLATE = Path(__file__).parent / "template"  # What `minefire init` copies

# DVC's outputs. dvc.yaml names the same paths.
DATA_STAGES = ("dataset", "validate")
FINGERPRINTS = Path("outputs/fingerprints")
DATASET = Path("outputs/dataset")
DATASET_FILE = DATASET / "dataset.json"
CLIPS_FILE = DATASET / "clips.json"
VALIDATION = Path("outputs/validation")
VALIDATED = Path("outputs/validated.txt")
MODELS = Path("outputs/models")
VERIFIER = Path("outputs/verifier")
TRAINED_VERIFIER = VERIFIER / "model"  # Absent if the verifier is off
BUNDLES = Path("outputs/bundles")
REPORTS = Path("outputs/reports")
METRICS = Path("outputs/metrics")
PLOTS = Path("outputs/plots")
COMPARISON = Path("outputs/comparison")
STUDIES = Path("outputs/studies")

# Decisions that cannot be worked out again: worth a backup.
STATE = Path("state")
CLIP_STATE = STATE / "clips"
ROLLED_BACK = STATE / "rolled-back"

# Deleting these costs only time and Prefect's history.
SCRATCH = Path(".minefire")
CHECKPOINTS = SCRATCH / "checkpoints"
VARIANTS = SCRATCH / "variants"
SUMMARY = SCRATCH / "publication.json"

_MIN_FREE_MB = 50  # On a full disk, Prefect tries to start its server for ever.
_LOCKED = "MINEFIRE_HELD_WORKSPACE"  # Tells the holder's own child processes that they may go on


class WorkspaceBusyError(MinefireError):
    """Another run holds the workspace's lock."""


def is_workspace(folder: Path) -> bool:
    return (folder / PARAMS).is_file() and (folder / STAGES).is_file()


def experiment_name() -> str | None:
    """The name of the `dvc exp run` that this stage is part of."""
    return os.environ.get("DVC_EXP_NAME")


def require_workspace() -> None:
    if not is_workspace(Path.cwd()):
        raise MinefireError(
            f"{Path.cwd()}: not a workspace, which has {PARAMS} and {STAGES}. "
            "Go to one, or make one with `minefire init DIR`."
        )


@contextmanager
def lock_workspace() -> Iterator[None]:
    """Keeps other runs out. The system frees the lock if this process dies."""
    if (free := shutil.disk_usage(".").free // 10**6) < _MIN_FREE_MB:
        raise MinefireError(
            f"{Path.cwd()}: the disk has only {free} MB free. Make room, and run again. "
            "`dvc gc --workspace` frees the data of earlier versions, which then cannot be restored."
        )
    if os.environ.get(_LOCKED) == str(Path.cwd()):
        yield
        return
    lock = FileLock(SCRATCH / "run.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise WorkspaceBusyError(
            f"{Path.cwd()}: another run is using this workspace. Wait for it to end."
        ) from None
    os.environ[_LOCKED] = str(Path.cwd())
    try:
        yield
    finally:
        del os.environ[_LOCKED]
        lock.release()
