"""Every stored file and every reply of a node carries a format version."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from minefire.core.errors import MinefireError

Stored = TypeVar("Stored", bound=BaseModel)


class _Versioned(BaseModel):
    format_version: int = 1


def refuse_newer_format(version: int, supported: int, origin: Path | str) -> None:
    if version > supported:
        raise MinefireError(
            f"{origin}: format {version} is newer than this minefire reads ({supported}). Upgrade minefire."
        )


def parse_versioned(model: type[Stored], content: bytes, supported: int, origin: Path | str) -> Stored:
    """Reads the JSON's version first, so that a newer file is not taken for a damaged one."""
    refuse_newer_format(_Versioned.model_validate_json(content).format_version, supported, origin)
    return model.model_validate_json(content)
