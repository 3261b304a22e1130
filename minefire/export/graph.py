"""Writes a network as an ONNX graph that takes raw pixels, and checks it against PyTorch."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from minefire.core.errors import MinefireError
from minefire.core.images import Pixels
from minefire.models.network import Network
from minefire.runtime.engines import Engine

OPSET = 17
MAX_SCORE_GAP, MAX_PIXEL_GAP = 2e-3, 0.5
_COMPARED = 20
_LEARNED = ("Conv", "ConvTranspose", "Gemm")


class PixelsToBoxes(nn.Module):
    """The deployed network behind the bundle's contract: uint8, channels last, BGR."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network.deployed().cpu().float()
        self.eval()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.detect(image.permute(0, 3, 1, 2)[:, [2, 1, 0]].float() * (1 / 255))


def export_onnx(network: Network, image_size: int, path: Path) -> None:
    """Height and width stay dynamic, so that a wide frame is not padded to a square."""
    dynamic_axes = {
        "image": {1: "height", 2: "width"},
        "boxes": {1: "candidates"},
        "scores": {1: "candidates"},
    }
    example = torch.randint(256, (1, image_size, image_size, 3), generator=torch.Generator().manual_seed(0))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # Tracing takes a tenth of the time of `torch.export`; `check_parity` catches what it gets wrong.
        torch.onnx.export(
            PixelsToBoxes(network),
            (example.byte(),),
            path,
            input_names=["image"],
            output_names=["boxes", "scores"],
            dynamic_axes=dynamic_axes,
            opset_version=OPSET,
            dynamo=False,
        )


def decoding_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The nodes that feed no learned layer: the last layer of each head, and all that follows."""
    feeds_a_layer: set[str] = set()
    decoding = []
    for node in reversed(graph.node):
        upstream = not feeds_a_layer.isdisjoint(node.output)
        if upstream or node.op_type in _LEARNED:
            feeds_a_layer.update(node.input)
        if not upstream:
            decoding.append(node)
    return decoding


def check_parity(network: Network, engine: Engine, frames: Sequence[Pixels]) -> None:
    """Each of PyTorch's best candidates must have a match; two-stage models may order them otherwise."""
    reference = PixelsToBoxes(network)
    for frame in frames:
        with torch.no_grad():
            boxes, scores = (part[0].numpy() for part in reference(torch.from_numpy(frame)[None]))
        got_boxes, got_scores = engine.run(frame[None])
        best = np.argsort(-scores.max(1))[:_COMPARED]
        same_box = np.abs(boxes[best, None] - got_boxes).max(2) <= MAX_PIXEL_GAP
        same_score = np.abs(scores[best, None] - got_scores).max(2) <= MAX_SCORE_GAP
        if not (same_box & same_score).any(1).all():
            raise MinefireError(
                f"The exported model differs from PyTorch on a {frame.shape[1]}×{frame.shape[0]} image "
                f"under {engine.name}, so it is not shipped."
            )
