"""Imports an Ultralytics `.pt` detector."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_convert

from minefire.core.bundle import Preprocessing
from minefire.core.errors import MinefireError
from minefire.core.settings import validated
from minefire.export.bundle import wide_and_tall_frames
from minefire.export.graph import check_parity, export_onnx
from minefire.models.blocks.ultralytics_parts import DetectionModel
from minefire.models.network import Network
from minefire.models.ultralytics_checkpoint import UltralyticsCheckpoint, read_checkpoint
from minefire.runtime.engines import cpu_engine
from minefire.synthetic.scene import CLASSES, draw_scene

DEFAULT_SIZE = 640
# Ultralytics looks a definition's text up among its own globals, so only these may reach it.
_LAYERS = {
    *("AConv", "ADown", "C2", "C2PSA", "C2f", "C3", "C3k2", "CBFuse", "CBLinear", "Concat", "Conv", "Detect"),
    *("ELAN1", "RepNCSPELAN4", "SPPELAN", "SPPF", "nn.Identity", "nn.Upsample"),
}
_WORDS = {"nc", "nearest", "None", "True", "False"}
_KEYS = (
    "nc",
    "scale",
    "scales",
    "depth_multiple",
    "width_multiple",
    "end2end",
    "reg_max",
    "backbone",
    "head",
)


class _UltralyticsNetwork(Network):
    def __init__(self, model: Any, source_ids: Sequence[list[int]]) -> None:
        super().__init__()
        self.model, self.source_ids = model, source_ids

    def forward(self, images: Tensor) -> Tensor:
        return self.model(images).transpose(1, 2)  # [batch, cells, 4 + classes]

    def decode(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        scores = [outputs[..., 4:][..., ids].amax(-1) for ids in self.source_ids]
        return box_convert(outputs[..., :4], "cxcywh", "xyxy"), torch.stack(scores, dim=-1)


class PyTorchSource:
    """A checkpoint, built again from its definition and weights."""

    def __init__(self, path: Path, image_size: int | None) -> None:
        checkpoint = read_checkpoint(path)
        try:
            self.model = _rebuild(checkpoint)
            self.names = checkpoint.names
            size = int(np.max(image_size or checkpoint.image_size or DEFAULT_SIZE))
        except (AssertionError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise MinefireError(
                f"{path}: not a YOLOv5u, v8, v9, 11 or 26 detector that can be built here: "
                f"{str(error).splitlines()[0][:200]} If it is a detector, import what "
                "`yolo export format=onnx dynamic=True` makes of it."
            ) from None
        stride = int(self.model.stride.max())
        fitted = {"size": math.ceil(size / stride) * stride, "multiple": stride}
        self.preprocessing = validated(Preprocessing, fitted, path)

    def write_graph(self, source_ids: Sequence[list[int]], target: Path) -> None:
        network, size = _UltralyticsNetwork(self.model, source_ids), self.preprocessing.size
        export_onnx(network, size, target)
        scenes = [draw_scene(CLASSES, np.random.default_rng(seed))[0] for seed in range(2)]
        frames = wide_and_tall_frames(scenes, size, self.preprocessing.multiple)
        check_parity(network, cpu_engine(target), frames)


def _rebuild(checkpoint: UltralyticsCheckpoint) -> Any:
    definition = {key: checkpoint.definition[key] for key in _KEYS if key in checkpoint.definition}
    for _, _, layer, arguments in [*definition["backbone"], *definition["head"]]:
        if layer not in _LAYERS or any(isinstance(each, str) and each not in _WORDS for each in arguments):
            raise ValueError(f"it has the layer {layer!r}.")
    model = DetectionModel(definition, verbose=False)
    for name, layer in model.named_modules(remove_duplicate=False):
        # Weights would not show another activation, for one.
        if name and (stored := checkpoint.layer_types.get(name)) != type(layer).__name__:
            raise ValueError(f"its {name} is {stored}, not {type(layer).__name__}.")
    model.load_state_dict(checkpoint.weights)
    head = model.model[-1]
    head.export, head.dynamic, head.format = True, True, "onnx"
    return model.eval().fuse(verbose=False)
