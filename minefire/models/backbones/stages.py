"""A sequential backbone."""

from torch import Tensor, nn


class Stages(nn.Module):
    """A stem, then stages in a row. Gives each stage's output."""

    def __init__(self, stem: nn.Module, *stages: nn.Module) -> None:
        super().__init__()
        self.stem, self.stages = stem, nn.ModuleList(stages)

    def forward(self, images: Tensor) -> list[Tensor]:
        features, levels = self.stem(images), []
        for stage in self.stages:
            features = stage(features)
            levels.append(features)
        return levels
