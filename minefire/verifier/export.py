"""Writes a verifier as ONNX, in INT8 if that costs little accuracy."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from minefire.core.bundle import Precision
from minefire.core.images import Pixels
from minefire.export.graph import export_onnx
from minefire.export.quantize import quantize
from minefire.verifier.network import IMAGE_SIZE, VerifierNetwork

_LINEAR_LAYERS = ("/attn/qkv/", "/attn/proj/", "/mlp/fc1/", "/mlp/fc2/")


@torch.no_grad()
def smooth_activations(network: VerifierNetwork, frames: Sequence[Pixels]) -> None:
    """SmoothQuant (Xiao et al.): moves each LayerNorm's outlying channels into the next layer's weights.

    It changes the network in place but not what it computes. Without it those channels use up INT8's range.
    """
    blocks = network.backbone.vit.blocks
    pairs = [
        pair for block in blocks for pair in ((block.norm1, block.attn.qkv), (block.norm2, block.mlp.fc1))
    ]
    peaks = {norm: torch.full_like(norm.weight, 1e-4) for norm, _ in pairs}

    def record(norm: nn.Module, _: object, output: Tensor) -> None:
        peaks[norm] = torch.maximum(peaks[norm], output.abs().amax((0, 1)))

    hooks = [norm.register_forward_hook(record) for norm, _ in pairs]
    for frame in frames:
        network.backbone(torch.from_numpy(frame[None, ..., ::-1].copy()).permute(0, 3, 1, 2) / 255)
    for hook in hooks:
        hook.remove()
    for norm, linear in pairs:
        scale = (peaks[norm] / linear.weight.abs().amax(0).clamp(min=1e-4)).sqrt()
        norm.weight /= scale
        norm.bias /= scale
        linear.weight *= scale


def export_verifier(
    network: VerifierNetwork, precision: Precision, frames: Sequence[Pixels], path: Path
) -> None:
    """INT8 is calibrated on the letterboxed `frames`. It covers the transformer's linear layers."""
    export_onnx(network, IMAGE_SIZE, path)
    if precision != "int8":
        return
    model = onnx.load(path)
    linear = [node.name for node in model.graph.node if any(part in node.name for part in _LINEAR_LAYERS)]
    inputs_only = {"OpTypesToExcludeOutputQuantization": ["MatMul"]}
    quantize(
        model,
        path,
        frames,
        op_types_to_quantize=["MatMul"],
        nodes_to_quantize=linear,
        extra_options=inputs_only,
    )
