"""The user's cache folder. It holds only what can be computed again, so it is safe to delete."""

import hashlib
import os
import shutil
import time
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from minefire.core.files import atomic_file

MAX_UNUSED_DAYS = 30
_TABLE_VERSION = 2  # Raise it when decoding or hashing changes.


def cache_folder() -> Path:
    return user_cache_path("minefire") / "data-v1"


def mark_used(entry: Path) -> None:
    with suppress(OSError):
        os.utime(entry)


def prune_cache() -> None:
    """Deletes the tables and unpacked zips that nothing has used for `MAX_UNUSED_DAYS`."""
    oldest = time.time() - MAX_UNUSED_DAYS * 86_400
    for entry in list(cache_folder().glob("*/*")):
        with suppress(OSError):  # Another process may be pruning too.
            if entry.suffix == ".lock" or entry.stat().st_mtime >= oldest:
                continue
            if entry.is_dir():  # Renamed first, so that a half-deleted zip never passes for a whole one
                shutil.rmtree(entry.rename(entry.with_name(f".pruned-{uuid.uuid4().hex}")))
            else:
                entry.unlink()


class ArrayCache:
    """One table in the cache. A missing or damaged one is empty."""

    def __init__(self, kind: str, key: str, columns: np.dtype[np.void]) -> None:
        name = hashlib.sha256(os.fsencode(f"{key} {columns} {_TABLE_VERSION}")).hexdigest()[:24]
        self._file, self._columns = cache_folder() / kind / f"{name}.npy", columns

    def load(self) -> NDArray[np.void]:
        mark_used(self._file)
        try:
            return np.asarray(np.load(self._file, allow_pickle=False))
        except (OSError, ValueError, EOFError):
            return np.zeros(0, self._columns)

    def save(self, table: NDArray[np.void]) -> None:
        with atomic_file(self._file) as scratch:
            np.save(scratch, table, allow_pickle=False)
