"""The path aggregation neck of YOLOv4, YOLOv7 and YOLOv9 (Liu et al., PANet)."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn


class PathAggregation(nn.Module):
    """A top-down pass and a bottom-up pass over P3 to P5, joining levels by concatenation.

    `upsample`, `laterals` and `top_down` make P4 and then P3; `downsample` and `bottom_up`, P4 and then P5.
    """

    def __init__(
        self,
        *,
        pool: nn.Module,
        upsample: Iterable[nn.Module],
        laterals: Iterable[nn.Module],
        top_down: Iterable[nn.Module],
        downsample: Iterable[nn.Module],
        bottom_up: Iterable[nn.Module],
        finish: Iterable[nn.Module],
    ) -> None:
        super().__init__()
        self.pool = pool
        # Stored weights have these attribute names.
        self.enlarge, self.laterals, self.top_down = map(nn.ModuleList, (upsample, laterals, top_down))
        self.halve, self.bottom_up, self.finish = map(nn.ModuleList, (downsample, bottom_up, finish))

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        middle = [self.pool(levels[-1])]
        steps = zip(self.enlarge, self.laterals, self.top_down, reversed(levels[:-1]), strict=True)
        for upsample, lateral, fuse, finer in steps:
            middle.insert(0, fuse(torch.cat((upsample(middle[0]), lateral(finer)), dim=1)))
        outputs = [middle[0]]
        for downsample, fuse, coarser in zip(self.halve, self.bottom_up, middle[1:], strict=True):
            outputs.append(fuse(torch.cat((downsample(outputs[-1]), coarser), dim=1)))
        return [finish(level) for finish, level in zip(self.finish, outputs, strict=True)]
