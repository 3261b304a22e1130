import torch

from minefire.models.network import Targets


def targets_for(*images, labelled=(True, True)):
    """Each image is a list of (class id, x1, y1, x2, y2)."""
    most = max(1, *map(len, images))
    rows = torch.tensor([[*boxes, *[(-1, 0, 0, 0, 0)] * (most - len(boxes))] for boxes in images])
    return Targets(rows[..., 1:].float(), rows[..., 0].long(), torch.tensor([labelled] * len(images)))
