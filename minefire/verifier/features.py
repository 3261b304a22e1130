"""The frozen backbone's features for each example, computed once and kept in the user's cache."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from minefire.core.files import atomic_file
from minefire.core.progress import progress
from minefire.data.cache import cache_folder, mark_used
from minefire.training.augment.geometry import Example
from minefire.training.hardware import Hardware
from minefire.verifier.network import DinoBackbone

_MOST_CACHE_BYTES = 10 << 30


class Features(NamedTuple):
    """An example whose pixels have gone through the backbone."""

    file: Path  # Holds the token map, which would not all fit in memory
    size: tuple[int, int]  # Height and width in pixels
    example: Example  # Its pixels are dropped.

    def tokens(self) -> Tensor:
        """[rows, columns, channels]"""
        return load_file(self.file)["tokens"]


def compute_features(
    backbone: DinoBackbone, examples: Iterable[Example], hardware: Hardware, label: str
) -> list[Features]:
    """`backbone` must be on the hardware's device and in its number format.

    A file is named for the pixels and the backbone, so a later run computes only what is new.
    """
    identity = hashlib.sha256(f"{hardware.dtype} {backbone.TAPPED_BLOCKS}".encode())
    for weight in backbone.state_dict().values():
        identity.update(weight.flatten()[:4096].float().cpu().numpy().tobytes())
    features = []
    for example in progress(examples, label, unit=" images"):
        digest = identity.copy()
        digest.update(f"{example.pixels.shape}".encode() + example.pixels.tobytes())
        file = _folder() / f"{digest.hexdigest()[:32]}.safetensors"
        if file.exists():
            mark_used(file)
        else:
            image = torch.from_numpy(example.pixels[None, ..., ::-1].copy()).to(hardware.device)
            with torch.inference_mode():
                tokens = backbone((image.permute(0, 3, 1, 2) / 255).to(hardware.dtype))[0].permute(1, 2, 0)
            with atomic_file(file) as scratch:
                save_file({"tokens": tokens.to("cpu", torch.bfloat16).contiguous()}, scratch)
        height, width = example.pixels.shape[:2]
        features.append(Features(file, (height, width), example._replace(pixels=example.pixels[:0].copy())))
    return features


def prune_features() -> None:
    """Deletes those that were used longest ago, down to the limit."""
    files = [(file.stat(), file) for file in _folder().glob("*.safetensors")]
    kept = 0
    for stat, file in sorted(files, key=lambda pair: -pair[0].st_mtime):
        kept += stat.st_size
        if kept > _MOST_CACHE_BYTES:
            file.unlink(missing_ok=True)


def _folder() -> Path:
    return cache_folder() / "verifier"
