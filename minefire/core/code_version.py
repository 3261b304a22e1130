"""Identifies the code that made a result, in a checkout and in an installed package alike."""

import hashlib
from pathlib import Path

import minefire

_ROOT = Path(minefire.__file__).parent


def source_hash(*packages: str) -> str:
    """A hash of the Python files in these subpackages of minefire."""
    digest = hashlib.sha256()
    for path in sorted(path for package in packages for path in (_ROOT / package).rglob("*.py")):
        digest.update(path.relative_to(_ROOT).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()


def code_version(*packages: str) -> str:
    return f"{minefire.__version__}+{source_hash(*packages)[:12]}"
