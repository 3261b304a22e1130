"""A frozen DINOv2-small (Oquab et al.) with a small detection head."""

import math

import timm
import torch
from safetensors.torch import load_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor, nn
from torch.nn import functional as F

from minefire.models.blocks.conv import ConvBlock
from minefire.models.heads.dense import BINS, DenseOutputs, dense_outputs
from minefire.models.network import Network
from minefire.models.weights import locate_weights

ARCHITECTURE = "vit_small_patch14_dinov2"
IMAGE_SIZE = 280
PATCH_SIZE = 14
STRIDES = (7, 14, 28)
_TOKEN_WIDTH = 384
_HEAD_WIDTH = 96


class DinoBackbone(nn.Module):
    """From RGB images in 0 to 1 to a map of patch tokens, [batch, 1152, height / 14, width / 14]."""

    TAPPED_BLOCKS = (6, 9, 12)  # Earlier blocks know where an outline is, later ones what it holds.
    mean: Tensor
    std: Tensor

    def __init__(self, weights: str) -> None:
        super().__init__()
        self.vit = timm.create_model(ARCHITECTURE, img_size=IMAGE_SIZE).requires_grad_(False)
        if file := locate_weights(weights):
            self.vit.load_state_dict(checkpoint_filter_fn(load_file(file), self.vit))
        self.register_buffer("mean", torch.tensor(IMAGENET_DEFAULT_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_DEFAULT_STD).view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        vit, side = self.vit, IMAGE_SIZE // PATCH_SIZE
        patches = vit.patch_embed.proj((images - self.mean) / self.std)
        batch, _, rows, columns = patches.shape
        # timm resamples the positions with antialiasing, which ONNX opset 17 cannot express.
        positions = vit.pos_embed[:, 1:].transpose(1, 2).reshape(1, -1, side, side)
        patches = patches + F.interpolate(positions, (rows, columns), mode="bilinear")
        class_token = (vit.cls_token + vit.pos_embed[:, :1]).expand(batch, -1, -1)
        tokens, tapped = torch.cat((class_token, patches.flatten(2).transpose(1, 2)), dim=1), []
        for depth, block in enumerate(vit.blocks, start=1):
            tokens = block(tokens)
            if depth in self.TAPPED_BLOCKS:
                tapped.append(vit.norm(tokens[:, 1:]))
        return torch.cat(tapped, dim=2).reshape(batch, rows, columns, -1).permute(0, 3, 1, 2)


class VerifierHead(nn.Module):
    """Makes three pyramid levels of the one token map, as ViTDet does (Li et al.), and predicts on each."""

    def __init__(self, num_classes: int) -> None:
        super().__init__()
        width = _HEAD_WIDTH
        self.project = ConvBlock(len(DinoBackbone.TAPPED_BLOCKS) * _TOKEN_WIDTH, width, 1)
        self.context = ConvBlock(width, width)
        self.levels = nn.ModuleList(
            (
                nn.Sequential(ConvBlock(width, 2 * width, 1), nn.PixelShuffle(2)),
                ConvBlock(width, width),
                nn.Sequential(ConvBlock(width, width, stride=2), ConvBlock(width, width)),
            )
        )
        self.outputs = nn.ModuleList(
            nn.Conv2d(channels, num_classes + 4 * BINS, 1) for channels in (width // 2, width, width)
        )
        # As in minefire-nano, the biases start at rare objects about five cells wide.
        edges = (-0.35 * torch.arange(BINS)).repeat(4)
        for output, stride in zip(self.outputs, STRIDES, strict=True):
            classes = torch.full((num_classes,), math.log(stride**2 / IMAGE_SIZE**2))
            output.bias = nn.Parameter(torch.cat((classes, edges)))

    def forward(self, tokens: Tensor) -> DenseOutputs:
        features = self.project(tokens)
        features = features + self.context(features)
        maps = [output(level(features)) for level, output in zip(self.levels, self.outputs, strict=True)]
        return dense_outputs(
            [each[:, : -4 * BINS] for each in maps], [each[:, -4 * BINS :] for each in maps], STRIDES
        )


class VerifierNetwork(Network):
    """The whole verifier, as it is exported."""

    size_multiple = STRIDES[-1]
    backbone: DinoBackbone

    def __init__(self, backbone: DinoBackbone, head: VerifierHead) -> None:
        super().__init__()
        self.backbone, self.head = backbone, head

    def forward(self, images: Tensor) -> DenseOutputs:
        outputs: DenseOutputs = self.head(self.backbone(images))
        return outputs

    def decode(self, outputs: DenseOutputs) -> tuple[Tensor, Tensor]:
        return outputs.boxes(), outputs.class_logits.float().sigmoid()
