"""Checks that the exported graph computes what PyTorch does."""

from collections.abc import Sequence

import numpy as np
import torch

from minefire.core.errors import MinefireError
from minefire.core.images import Pixels
from minefire.export.graph import PixelsToBoxes
from minefire.models.network import Network
from minefire.runtime.engines import Engine

MAX_SCORE_GAP = 2e-3
MAX_PIXEL_GAP = 0.5
_COMPARED = 20


def check_parity(network: Network, engine: Engine, frames: Sequence[Pixels]) -> None:
    """Each of PyTorch's best candidates must have a twin; two-stage models may order them otherwise."""
    reference = PixelsToBoxes(network)
    for frame in frames:
        with torch.no_grad():
            boxes, scores = (part[0].numpy() for part in reference(torch.from_numpy(frame)[None]))
        got_boxes, got_scores = engine.run(frame[None])
        best = np.argsort(-scores.max(1))[:_COMPARED]
        same_box = np.abs(boxes[best, None] - got_boxes).max(2) <= MAX_PIXEL_GAP
        same_score = np.abs(scores[best, None] - got_scores).max(2) <= MAX_SCORE_GAP
        if not (same_box & same_score).any(1).all():
            raise MinefireError(
                f"The exported model differs from PyTorch on a {frame.shape[1]}×{frame.shape[0]} image "
                f"under {engine.name}, so it is not shipped."
            )
