"""The wiring that the necks of YOLOv4, YOLOv7 and YOLOv9 share (Liu et al., PANet)."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn


class PathAggregation(nn.Module):
    """A top-down pass and a bottom-up pass over P3 to P5, joining levels by concatenation.

    `enlarge`, `laterals` and `top_down` make P4 and then P3; `halve` and `bottom_up`, P4 and then P5.
    """

    def __init__(
        self,
        *,
        pool: nn.Module,
        enlarge: Iterable[nn.Module],
        laterals: Iterable[nn.Module],
        top_down: Iterable[nn.Module],
        halve: Iterable[nn.Module],
        bottom_up: Iterable[nn.Module],
        finish: Iterable[nn.Module],
    ) -> None:
        super().__init__()
        self.pool = pool
        self.enlarge, self.laterals, self.top_down = map(nn.ModuleList, (enlarge, laterals, top_down))
        self.halve, self.bottom_up, self.finish = map(nn.ModuleList, (halve, bottom_up, finish))

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        middle = [self.pool(levels[-1])]
        steps = zip(self.enlarge, self.laterals, self.top_down, reversed(levels[:-1]), strict=True)
        for enlarge, lateral, fuse, finer in steps:
            middle.insert(0, fuse(torch.cat((enlarge(middle[0]), lateral(finer)), dim=1)))
        outputs = [middle[0]]
        for halve, fuse, coarser in zip(self.halve, self.bottom_up, middle[1:], strict=True):
            outputs.append(fuse(torch.cat((halve(outputs[-1]), coarser), dim=1)))
        return [finish(level) for finish, level in zip(self.finish, outputs, strict=True)]
