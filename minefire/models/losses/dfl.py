"""The distribution focal loss: equation 4 of the CAPAN paper."""

import torch
from torch import Tensor


def distribution_focal_loss(edge_logits: Tensor, distances: Tensor) -> Tensor:
    """[..., 4, bins] and true distances [..., 4] in strides, to the mean over the edges, [...]."""
    bins = torch.arange(edge_logits.shape[-1], device=edge_logits.device)
    reachable = distances.clamp(0, len(bins) - 1.01)
    # The two bins on either side of the distance share the target by their nearness to it.
    shares = (1 - (reachable[..., None] - bins).abs()).clamp(min=0)
    return -(shares * edge_logits.float().log_softmax(-1)).sum(-1).mean(-1)
