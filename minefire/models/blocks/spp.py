"""Spatial pyramid pooling (He et al.), as YOLOv4 and YOLOv7 use it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class PyramidPool(nn.Module):
    """The input beside its 5×5, 9×9 and 13×13 maxima: four times the channels."""

    def forward(self, features: Tensor) -> Tensor:
        pooled = [features]
        for _ in range(3):  # Two 5×5 maxima in a row are one 9×9, for less work.
            pooled.append(F.max_pool2d(pooled[-1], 5, stride=1, padding=2))
        return torch.cat(pooled, dim=1)
