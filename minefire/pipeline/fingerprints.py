"""Short hashes of what DVC cannot watch by itself."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from minefire.core.code_version import TRAINING_CODE, source_hash

_SCORING = ("core", "video", "runtime", "metrics", "evaluation")

# The code that decides each stage's result. The stage's own module is added.
STAGE_CODE = {
    "dataset": ("core", "data", "synthetic", "video"),
    "validate": ("core", "validation"),
    "train": (*TRAINING_CODE, "pipeline/jobs.py"),
    "export": ("core", "runtime", "metrics", "models", "export"),
    "evaluate": _SCORING,
    "compare": (*_SCORING, "studies"),
    "publish": (*_SCORING, "alarms", "registry"),
    "study": (*TRAINING_CODE, "runtime", "evaluation", "export", "studies"),
}


def code_fingerprint(stage: str) -> str:
    return source_hash(*STAGE_CODE[stage], f"pipeline/stages/{stage}.py")


def files_fingerprint(paths: Iterable[Path]) -> str:
    """Changes when a file in or under `paths` does. It reads no content, so it stays quick on large sets.

    A file that was only touched reruns one stage, whose unchanged output then stops the rest.
    """
    digest, waiting, seen = hashlib.sha256(), sorted(paths), set()
    while waiting:
        path = waiting.pop()
        if path.is_file():
            stat = path.stat()
            digest.update(os.fsencode(f"{path}\0{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}\n"))
        elif path.is_dir() and (real := path.resolve()) not in seen:
            seen.add(real)
            waiting += sorted(path.iterdir())
    return digest.hexdigest()
