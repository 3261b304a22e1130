"""Every stored file and every reply of a node carries a format version."""

from pathlib import Path

from minefire.core.errors import MinefireError


def refuse_newer_format(version: int, supported: int, origin: Path | str) -> None:
    if version > supported:
        raise MinefireError(
            f"{origin}: format {version} is newer than this minefire reads ({supported}). Upgrade minefire."
        )
