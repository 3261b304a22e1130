"""Versioned JSON files: the data set, the split record and the drift baseline."""

import json
from pathlib import Path
from typing import Any

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.core.formats import refuse_newer_format

FORMAT_VERSION = 1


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
