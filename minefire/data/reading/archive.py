"""Unpacks a zipped data set into the cache."""

import shutil
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from filelock import FileLock

from minefire.core.errors import MinefireError
from minefire.core.files import atomic_folder, sha256_file
from minefire.data.cache import cache_folder, mark_used

MAX_MEMBERS = 1_000_000
MAX_EXPANSION = 100
ALWAYS_ALLOWED_BYTES = 64 << 20
_UTF8_FLAG = 0x800


def unpack(archive: Path) -> Path:
    """Returns the folder that holds the zip's files. The same content is unpacked only once."""
    if not zipfile.is_zipfile(archive):  # Before hashing it, which takes long for a large file
        raise MinefireError(f"{archive}: cannot unpack it as a zip file: it is cut off, or of another kind")
    folder = cache_folder() / "zips" / sha256_file(archive)[:24]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        mark_used(folder)
        if not folder.is_dir():
            try:
                with zipfile.ZipFile(archive) as zipped, atomic_folder(folder) as scratch:
                    _extract(zipped, archive, scratch)
            # RuntimeError is what zipfile raises for a password or an unknown compression.
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
                raise MinefireError(f"{archive}: cannot unpack it as a zip file: {error}") from None
    return folder


def _extract(zipped: zipfile.ZipFile, archive: Path, folder: Path) -> None:
    members = [member for member in zipped.infolist() if not member.filename.endswith(("/", "\\"))]
    # zipfile never yields more than a member's stated size, so this sum is a true bound.
    size = sum(member.file_size for member in members)
    if len(members) > MAX_MEMBERS:
        raise MinefireError(f"{archive}: more than the limit of {MAX_MEMBERS:,} files")
    if size > max(archive.stat().st_size * MAX_EXPANSION, ALWAYS_ALLOWED_BYTES):
        raise MinefireError(
            f"{archive}: expands to {size:,} bytes, over the limit of {MAX_EXPANSION} times its size. "
            "If you trust it, unpack it yourself and give the folder."
        )
    if size > shutil.disk_usage(folder).free:
        raise MinefireError(f"{archive}: needs {size:,} bytes, more than is free in {folder.parent}")
    targets = [folder.joinpath(*_safe_parts(member, archive)) for member in members]
    for member, target in zip(members, targets, strict=True):
        target.parent.mkdir(parents=True, exist_ok=True)
        # Links become plain files, and "x" keeps a repeated name from replacing the first.
        with zipped.open(member) as content, target.open("xb") as written:
            shutil.copyfileobj(content, written)


def _safe_parts(member: zipfile.ZipInfo, archive: Path) -> tuple[str, ...]:
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:  # macOS writes UTF-8 names without saying so.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    path = PureWindowsPath(name)  # Splits at both kinds of slash.
    if path.anchor or ".." in path.parts:
        raise MinefireError(f"{archive}: the entry {name!r} points outside the archive")
    return path.parts
