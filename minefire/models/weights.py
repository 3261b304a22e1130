"""Starting weights, from a file or the Hugging Face hub. Importing this does not import PyTorch."""

from __future__ import annotations

import logging
import re
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open

from minefire.core.errors import MinefireError
from minefire.core.files import sha256_file

if TYPE_CHECKING:
    from torch import Tensor, nn

log = logging.getLogger(__name__)

HUB_FILE = "model.safetensors"
_HUB_NAME = re.compile(r"[\w-]+/[\w.-]+(?<!\.safetensors)(?<!\.pt)(?<!\.pth)")


def locate_weights(weights: str) -> Path | None:
    """The file that a recipe's `weights` names, downloaded if need be; None for `scratch`."""
    if weights == "scratch":
        return None
    if Path(weights).is_file():
        return Path(weights)
    if not _HUB_NAME.fullmatch(weights):
        raise MinefireError(
            f"{weights}: no such weights file. Give a .safetensors or .pt file, a hub name or `scratch`."
        )
    if isinstance(cached := try_to_load_from_cache(weights, HUB_FILE), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(weights, HUB_FILE))
    except OSError as error:
        raise MinefireError(
            f"Cannot download the starting weights {weights} ({type(error).__name__}). Without a network, "
            f"copy https://huggingface.co/{weights}/resolve/main/{HUB_FILE} and give it as `weights`."
        ) from None


def _matching(module: nn.Module, stored: dict[str, Tensor]) -> dict[str, Tensor]:
    own = module.state_dict()
    return {name: value for name, value in stored.items() if name in own and own[name].shape == value.shape}


def _read_weights(path: Path, network: nn.Module) -> dict[str, Tensor]:
    check_weights_file(path)
    if path.suffix != ".pt":
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    from minefire.models.ultralytics_checkpoint import read_checkpoint

    weights = read_checkpoint(path).weights
    for theirs, ours in getattr(network, "ultralytics_names", {}).items():
        weights = {re.sub(rf"^model\.{theirs}\.", f"{ours}.", name): value for name, value in weights.items()}
    return weights


def load_starting_weights(network: nn.Module, weights: str) -> None:
    """Loads a whole detector's weights, or a classifier's into the part that they fit best."""
    path = locate_weights(weights)
    if path is None:
        log.info("Starting from scratch.")
        return
    stored = _read_weights(path, network)
    parts = [part for name, part in network.named_modules() if name.count(".") < 3]
    part = max(parts, key=lambda candidate: len(_matching(candidate, stored)))
    fitting = _matching(part, stored)
    # `ppl-yolo-fc` shares little more than its neck and head with YOLOv9m.
    if len(fitting) <= len(stored) / (3 if path.suffix == ".pt" else 2):
        raise MinefireError(
            f"{weights}: only {len(fitting)} of its {len(stored)} tensors fit this model. "
            "Use weights of the same model and width, or `scratch`."
        )
    part.load_state_dict(fitting, strict=False)
    total = len(network.state_dict())
    log.info(
        "Starting from %s: %d of %d tensors (%.0f%%).",
        weights,
        len(fitting),
        total,
        100 * len(fitting) / total,
    )


def check_weights_file(path: Path) -> None:
    """Reads only the header, so a huge file of another kind is refused at once."""
    if path.suffix == ".pt":
        if not zipfile.is_zipfile(path):
            raise MinefireError(f"{path}: not a whole PyTorch checkpoint")
        return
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
