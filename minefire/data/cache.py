"""The user's cache folder. It holds only what can be computed again, so it is safe to delete."""

import hashlib
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from minefire.core.files import atomic_file


def cache_folder() -> Path:
    return user_cache_path("minefire") / "data-v1"


class ArrayCache:
    """One table in the cache. A missing or damaged one is empty."""

    def __init__(self, kind: str, key: str, columns: np.dtype[np.void]) -> None:
        name = hashlib.sha256(os.fsencode(f"{key} {columns}")).hexdigest()[:24]
        self._file, self._columns = cache_folder() / kind / f"{name}.npy", columns

    def load(self) -> NDArray[np.void]:
        try:
            return np.asarray(np.load(self._file, allow_pickle=False))
        except (OSError, ValueError, EOFError):
            return np.zeros(0, self._columns)

    def save(self, table: NDArray[np.void]) -> None:
        with atomic_file(self._file) as scratch:
            np.save(scratch, table, allow_pickle=False)
