"""Identifies a file of starting weights, without importing PyTorch."""

from pathlib import Path

from safetensors import SafetensorError, safe_open

from minefire.core.errors import MinefireError
from minefire.core.files import sha256_file


def check_weights_file(path: Path) -> None:
    """Reads only the header, so a huge file of another kind is refused at once."""
    try:
        safe_open(path, "numpy")
    except SafetensorError as error:
        raise MinefireError(f"{path}: not a safetensors file: {error}") from None


def weights_hash(weights: str) -> str:
    """Empty for `scratch` and for hub names."""
    if not (path := Path(weights)).is_file():
        return ""
    check_weights_file(path)
    return sha256_file(path)
