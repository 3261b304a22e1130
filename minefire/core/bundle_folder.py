"""Puts a finished bundle in its place without touching other files there."""

import shutil
from pathlib import Path

from minefire.core.bundle import MANIFEST_NAME, read_manifest
from minefire.core.errors import MinefireError


def staging_folder(folder: Path) -> Path:
    """Where to assemble the bundle for `folder`: on the same disk, and the same after a restart."""
    folder = folder.resolve()
    visible = [path for path in folder.iterdir() if not path.name.startswith(".")] if folder.exists() else []
    if visible and not (folder / MANIFEST_NAME).exists() and not (folder / ".partial").exists():
        raise MinefireError(f"{folder}: holds files that are not a bundle. Choose a new or empty folder.")
    if (folder / MANIFEST_NAME).exists():
        read_manifest(folder)
    staging = folder / ".partial" if folder.exists() else folder.with_name(f".{folder.name}.partial")
    staging.mkdir(parents=True, exist_ok=True)
    return staging


def install_bundle(staging: Path, folder: Path) -> None:
    """The manifest moves last, and until then its hashes refuse a mixture of old and new."""
    new = list(read_manifest(staging).files)
    for leftover in staging.iterdir():
        if leftover.name not in (*new, MANIFEST_NAME):
            leftover.unlink()
    if not folder.exists():
        staging.rename(folder)
        return
    old = set(read_manifest(folder).files) if (folder / MANIFEST_NAME).exists() else set()
    for name in (*new, MANIFEST_NAME):
        (staging / name).replace(folder / name)
    for name in old.difference(new):
        (folder / name).unlink(missing_ok=True)
    shutil.rmtree(staging)
