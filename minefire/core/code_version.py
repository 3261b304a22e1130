"""Identifies the code that made a result, in a checkout and in an installed package alike."""

import hashlib
from pathlib import Path

import minefire

TRAINING_CODE = ("core", "synthetic", "metrics", "models", "training")

_ROOT = Path(minefire.__file__).parent
_SOURCE_SUFFIXES = (".css", ".j2", ".py")


def _source_files(part: str) -> list[Path]:
    path = _ROOT / part
    return [path] if path.is_file() else [file for file in path.rglob("*") if file.suffix in _SOURCE_SUFFIXES]


def source_hash(*parts: str) -> str:
    """A hash of the code and templates in these subpackages or files of minefire."""
    digest = hashlib.sha256()
    for path in sorted(path for part in parts for path in _source_files(part)):
        digest.update(path.relative_to(_ROOT).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


def code_version(*parts: str) -> str:
    return f"{minefire.__version__}+{source_hash(*parts)[:12]}"
