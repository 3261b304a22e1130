"""Writes a network as an ONNX graph that takes raw pixels."""

import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from minefire.models.network import Network

OPSET = 17
_LEARNED = ("Conv", "ConvTranspose", "Gemm")


class PixelsToBoxes(nn.Module):
    """The deployed network behind the bundle's contract: uint8, channels last, blue first."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network.deployed().cpu().float()
        self.eval()

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.detect(image.permute(0, 3, 1, 2)[:, [2, 1, 0]].float() * (1 / 255))


def export_onnx(network: Network, image_size: int, path: Path) -> None:
    """Height and width stay free, so that a wide frame is not padded to a square."""
    free_sides = {"image": {1: "height", 2: "width"}, "boxes": {1: "candidates"}, "scores": {1: "candidates"}}
    example = torch.randint(256, (1, image_size, image_size, 3), generator=torch.Generator().manual_seed(0))
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # Tracing takes a tenth of the time of `torch.export`; `check_parity` catches what it gets wrong.
        torch.onnx.export(
            PixelsToBoxes(network),
            (example.byte(),),
            path,
            input_names=["image"],
            output_names=["boxes", "scores"],
            dynamic_axes=None if network.square_only else free_sides,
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
