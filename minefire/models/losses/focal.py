"""The focal loss (Lin et al.) and DFL (Li et al.): equations 4 to 7 of the CAPAN paper."""

import torch
from torch import Tensor
from torchvision.ops import sigmoid_focal_loss


def focal_loss(
    logits: Tensor, class_ids: Tensor, labelled: Tensor, *, gamma: float = 2, alpha: float = -1
) -> Tensor:
    """Each cell's loss, [batch, cells], from logits [batch, cells, classes].

    A negative class id is background. The paper has no class weight, which is an `alpha` of -1.
    """
    target = class_ids[..., None] == torch.arange(logits.shape[-1], device=logits.device)
    losses = sigmoid_focal_loss(logits.float(), target.float(), alpha, gamma)
    return (losses * (labelled[:, None] | target)).sum(-1)


def distribution_focal_loss(edge_logits: Tensor, distances: Tensor) -> Tensor:
    """[..., 4, bins] and true distances [..., 4] in strides, to the mean over the edges, [...]."""
    bins = torch.arange(edge_logits.shape[-1], device=edge_logits.device)
    clamped = distances.clamp(0, len(bins) - 1.01)
    # The two bins on either side of the distance split the target linearly.
    weights = (1 - (clamped[..., None] - bins).abs()).clamp(min=0)
    return -(weights * edge_logits.float().log_softmax(-1)).sum(-1).mean(-1)
