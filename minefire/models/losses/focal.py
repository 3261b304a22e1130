"""The focal loss (Lin et al.): equations 5 to 7 of the CAPAN paper."""

import torch
from torch import Tensor
from torchvision.ops import sigmoid_focal_loss


def focal_loss(
    logits: Tensor, class_ids: Tensor, labelled: Tensor, *, gamma: float = 2, alpha: float = -1
) -> Tensor:
    """Each cell's loss, [batch, cells], from logits [batch, cells, classes].

    A negative class id is background. The paper has no class weight, which is an `alpha` of -1.
    """
    wanted = class_ids[..., None] == torch.arange(logits.shape[-1], device=logits.device)
    losses = sigmoid_focal_loss(logits.float(), wanted.float(), alpha, gamma)
    return (losses * (labelled[:, None] | wanted)).sum(-1)
