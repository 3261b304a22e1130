"""The files that this package writes for itself."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from minefire.core.errors import MinefireError
from minefire.core.files import atomic_file, write_atomically
from minefire.core.formats import refuse_newer_format

FORMAT_VERSION = 1


def cache_folder() -> Path:
    """Holds only what can be worked out again, so it is always safe to delete."""
    return user_cache_path("minefire") / f"data-v{FORMAT_VERSION}"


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


def save_document(file: Path, fields: dict[str, Any]) -> None:
    write_atomically(file, json.dumps({"format_version": FORMAT_VERSION, **fields}) + "\n")


def load_document(file: Path) -> dict[str, Any]:
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise MinefireError(f"{file}: {error.strerror}") from None
    except ValueError as error:
        raise MinefireError(f"{file}: damaged ({error}). Restore it from a backup, or delete it.") from None
    version = document.pop("format_version", None) if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise MinefireError(f"{file}: not written by minefire: it has no format_version")
    refuse_newer_format(version, FORMAT_VERSION, file)
    return dict(document)
