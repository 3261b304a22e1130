"""FCAttention (Sun et al.): equations 1 to 10 of the PPL-YOLO-F-C paper."""

import torch
from torch import Tensor, nn

from minefire.models.blocks.eca import channel_kernel

_SIGMOID_LIMIT = 20  # Beyond this, a sigmoid is within 3e-9 of its limit.


def correlation_weights(own: Tensor, other: Tensor) -> Tensor:
    """The sigmoid of the row sums of `own` ⊗ `other`, both [batch, channels]: equations 6 to 8.

    A row sum is one element of `own` times the total of `other`, so the matrix is never built.
    That total can overflow FP16; the mean cannot, and the clamp keeps the rest finite.
    """
    channels = int(own.shape[1])
    limit = _SIGMOID_LIMIT / channels
    return ((own * other.mean(1, keepdim=True)).clamp(-limit, limit) * channels).sigmoid()


class FCAttention(nn.Module):
    """Channel attention that correlates a global and a local view of the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        kernel = channel_kernel(channels)
        self.projection = nn.Linear(channels, channels)
        self.band = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)
        self.blend = nn.Parameter(torch.tensor([-0.8]))

    def _mix_neighbours(self, channels: Tensor) -> Tensor:
        return self.band(channels[:, None])[:, 0]

    def forward(self, features: Tensor) -> Tensor:
        pooled = features.mean((2, 3))  # Equation 1
        overall = self.projection(pooled).float()  # Equations 2 and 3
        local = self._mix_neighbours(pooled).float()  # Equations 4 and 5
        share = self.blend.sigmoid()
        blended = share * correlation_weights(overall, local) + (1 - share) * correlation_weights(
            local, overall
        )
        # Equation 9 as printed lacks this second pass, which confines its weights to 0.5 to 0.73.
        weights = self._mix_neighbours(blended).sigmoid()
        return features * weights[:, :, None, None]  # Equation 10
