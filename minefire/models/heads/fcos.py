"""The head of FCOS (Tian et al.), which all five levels share: section 3.1 of the CAPAN paper."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from minefire.models.heads.dense import BINS, DenseOutputs, dense_outputs, direct_outputs, flatten_levels

STRIDES = (8, 16, 32, 64, 128)
_TOWER_DEPTH, _GROUP_SIZE = 4, 8
_PRIOR_PROBABILITY = 0.01


class FcosOutputs(NamedTuple):
    """Dense predictions and their centerness."""

    dense: DenseOutputs
    centerness_logits: Tensor  # [batch, cells]


def _tower(channels: int) -> nn.Sequential:
    tower = nn.Sequential()
    for _ in range(_TOWER_DEPTH):
        tower.append(nn.Conv2d(channels, channels, 3, padding=1, bias=False))
        tower.append(nn.GroupNorm(channels // _GROUP_SIZE, channels))
        tower.append(nn.ReLU(inplace=True))
    return tower


class FcosHead(nn.Module):
    """A class tower and a box tower, shared by the levels."""

    def __init__(self, channels: int, num_classes: int, *, dfl: bool) -> None:
        super().__init__()
        self.dfl = dfl
        self.class_tower, self.edge_tower = _tower(channels), _tower(channels)
        self.classes = nn.Conv2d(channels, num_classes, 3, padding=1)
        self.edges = nn.Conv2d(channels, 4 * BINS if dfl else 4, 3, padding=1)
        self.centerness = nn.Conv2d(channels, 1, 3, padding=1)
        self.level_gains = nn.Parameter(torch.ones(len(STRIDES)))
        for output in (self.classes, self.edges, self.centerness):
            nn.init.normal_(output.weight, std=0.01)
        self.classes.bias = nn.Parameter(torch.full((num_classes,), -math.log(1 / _PRIOR_PROBABILITY - 1)))
        # With or without DFL, edges start two strides away, the middle of each level's range.
        self.edges.bias = nn.Parameter((-0.4 * torch.arange(BINS) if dfl else torch.tensor([2.0])).repeat(4))

    def forward(self, levels: Sequence[Tensor]) -> FcosOutputs:
        classes = [self.classes(self.class_tower(level)) for level in levels]
        shapes = [self.edge_tower(level) for level in levels]
        edges = [
            self.edges(shape) * gain for shape, gain in zip(shapes, self.level_gains.unbind(), strict=True)
        ]
        if self.dfl:
            dense = dense_outputs(classes, edges, STRIDES)
        else:
            dense = direct_outputs(classes, [nn.functional.softplus(edge) for edge in edges], STRIDES)
        return FcosOutputs(dense, flatten_levels([self.centerness(shape) for shape in shapes])[..., 0])
