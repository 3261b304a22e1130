"""Reads an Ultralytics `.pt` file as data. It is a pickle, and none of the code that it names is run."""

import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from minefire.core.errors import MinefireError


class UltralyticsCheckpoint(NamedTuple):
    """A model's weights, and what it takes to build the model again."""

    weights: dict[str, Tensor]
    layer_types: dict[str, str]  # Each module's class name, by its path
    definition: Any  # The model's YAML
    names: Any  # Class names by id
    image_size: Any


class _Placeholder:
    """Stands in for each class and function that the pickle names, and keeps only its attributes."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


def read_checkpoint(path: Path) -> UltralyticsCheckpoint:
    try:
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        placeholders = [(type(name.rpartition(".")[2], (_Placeholder,), {}), name) for name in named]
        with torch.serialization.safe_globals([*placeholders]):
            stored = torch.load(path, map_location="cpu", weights_only=True)
        model = stored.get("ema") or stored["model"]
        modules = dict(_named_modules(model))
        weights = {
            prefix + name: tensor.detach().float() if tensor.is_floating_point() else tensor
            for prefix, module in modules.items()
            for name, tensor in (module.state["_parameters"] | module.state["_buffers"]).items()
            if tensor is not None
        }
        layer_types = {prefix[:-1]: type(module).__name__ for prefix, module in modules.items()}
        size = (stored.get("train_args") or {}).get("imgsz")
        return UltralyticsCheckpoint(weights, layer_types, model.state["yaml"], model.state["names"], size)
    except (
        pickle.UnpicklingError,
        AttributeError,
        EOFError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ):
        raise MinefireError(
            f"{path}: not a whole Ultralytics checkpoint, such as the best.pt of `yolo train`."
        ) from None


def _named_modules(module: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    yield prefix, module
    for name, child in module.state["_modules"].items():
        if child is not None:
            yield from _named_modules(child, f"{prefix}{name}.")
