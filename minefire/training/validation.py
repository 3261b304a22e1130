"""Scores a network in training on `val`, with the letterbox and post-processor that ship."""

from collections.abc import Sequence
from itertools import groupby, islice

import numpy as np
import torch

from minefire.core.bundle import Postprocessing
from minefire.core.detections import Detections
from minefire.core.letterbox import Letterboxed, letterbox
from minefire.core.postprocess import postprocess
from minefire.data.dataset import Sample
from minefire.metrics.scoring import MIN_SCORE, Scores, score
from minefire.models.network import SIZE_MULTIPLE, Network
from minefire.training.batches import network_input, to_rgb
from minefire.training.hardware import Hardware
from minefire.training.image_cache import CACHE_BYTES, ImageCache

_BATCH = 16


class Validation:
    """The `val` images, cached and batched by shape."""

    def __init__(self, samples: Sequence[Sample], classes: tuple[str, ...], image_size: int) -> None:
        # Images of one shape come together, and so share batches.
        self.samples = sorted(samples, key=lambda sample: sample.width / sample.height)
        self.classes, self.image_size = classes, image_size
        self.images = ImageCache(self.samples, image_size, CACHE_BYTES // 4)

    def _frame(self, index: int) -> Letterboxed:
        sample = self.samples[index]
        pixels = to_rgb(self.images[index].pixels)
        frame = letterbox(pixels, self.image_size, SIZE_MULTIPLE)
        scale = (
            frame.scale[0] * pixels.shape[1] / sample.width,
            frame.scale[1] * pixels.shape[0] / sample.height,
        )
        return Letterboxed(frame.pixels, scale, (sample.width, sample.height))

    def _detect(self, frames: list[Letterboxed], network: Network, hardware: Hardware) -> list[Detections]:
        pixels = torch.from_numpy(np.stack([frame.pixels for frame in frames])).to(hardware.device)
        with torch.no_grad(), hardware.autocast():
            boxes, scores = (part.float().cpu().numpy() for part in network.detect(network_input(pixels)))
        min_scores = np.full(len(self.classes), MIN_SCORE, np.float32)
        return [
            postprocess(*found, classes=self.classes, min_scores=min_scores, settings=Postprocessing())
            for found in zip(boxes, scores, frames, strict=True)
        ]

    def score(self, network: Network, hardware: Hardware) -> Scores:
        detections: list[Detections] = []
        frames = (self._frame(index) for index in range(len(self.samples)))
        for _, same_shape in groupby(frames, key=lambda frame: frame.pixels.shape):
            while batch := list(islice(same_shape, _BATCH)):
                detections += self._detect(batch, network, hardware)
        return score(self.samples, detections, self.classes)
