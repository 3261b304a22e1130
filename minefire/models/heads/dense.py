"""Anchor-free predictions: box edges as distributions over distances (Li et al., GFL), or distances."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

BINS = 16
_MAX_LOGIT = 60  # Far beyond any that training gives, and short of where float32 overflows


def flatten_levels(maps: Sequence[Tensor]) -> Tensor:
    """From one [batch, channels, height, width] for each level to [batch, cells, channels]."""
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], dim=1)


def cell_grid(maps: Sequence[Tensor], strides: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Each cell's centre in pixels, [cells, 2], and its stride, [cells, 1]."""
    centres, cell_strides = [], []
    for level, stride in zip(maps, strides, strict=True):
        rows, columns = (torch.arange(side, device=level.device).float() for side in level.shape[-2:])
        y, x = torch.meshgrid(rows, columns, indexing="ij")
        centres.append((torch.stack((x, y), dim=-1).view(-1, 2) + 0.5) * stride)
        cell_strides.append(torch.full_like(centres[-1][:, :1], stride))
    return torch.cat(centres), torch.cat(cell_strides)


def expected_distance(edge_logits: Tensor) -> Tensor:
    """The mean of each distribution, in strides: [..., bins] to [...]."""
    bins = torch.arange(edge_logits.shape[-1], device=edge_logits.device, dtype=torch.float32)
    # Written out, because OpenVINO's softmax over so few bins takes three times as long.
    with torch.autocast("cuda" if edge_logits.is_cuda else "cpu", enabled=False):
        exponentials = edge_logits.float().clamp(-_MAX_LOGIT, _MAX_LOGIT).exp()
        sums = exponentials @ torch.stack((bins, torch.ones_like(bins)), dim=1)
    return sums[..., 0] / sums[..., 1]


def distances_to_boxes(centres: Tensor, distances: Tensor) -> Tensor:
    """From distances to the left, top, right and bottom edges, in pixels."""
    return torch.cat((centres - distances[..., :2], centres + distances[..., 2:]), dim=-1)


def boxes_to_distances(centres: Tensor, boxes: Tensor) -> Tensor:
    return torch.cat((centres - boxes[..., :2], boxes[..., 2:] - centres), dim=-1)


class DenseOutputs(NamedTuple):
    """An anchor-free head's predictions, over all levels."""

    class_logits: Tensor  # [batch, cells, classes]
    edge_logits: Tensor  # [batch, cells, 4, bins]
    centres: Tensor  # [cells, 2]
    strides: Tensor  # [cells, 1]

    def boxes(self) -> Tensor:
        return distances_to_boxes(self.centres, expected_distance(self.edge_logits) * self.strides)


def dense_outputs(
    class_maps: Sequence[Tensor], edge_maps: Sequence[Tensor], strides: Sequence[int]
) -> DenseOutputs:
    """Joins a head's maps. Each edge map has 4 × `BINS` channels, edge by edge."""
    edges = flatten_levels(edge_maps)
    edges = edges.view(edges.shape[0], -1, 4, BINS)
    return DenseOutputs(flatten_levels(class_maps), edges, *cell_grid(class_maps, strides))


class DirectOutputs(DenseOutputs):
    """Predictions without DFL. `edge_logits` is [batch, cells, 4]: the distances themselves, in strides."""

    def boxes(self) -> Tensor:
        return distances_to_boxes(self.centres, self.edge_logits.float() * self.strides)


def direct_outputs(
    class_maps: Sequence[Tensor], edge_maps: Sequence[Tensor], strides: Sequence[int]
) -> DirectOutputs:
    return DirectOutputs(
        flatten_levels(class_maps), flatten_levels(edge_maps), *cell_grid(class_maps, strides)
    )
