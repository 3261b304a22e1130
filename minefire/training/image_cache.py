"""Decodes each image once, for as many as fit in memory."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from minefire.core.images import Pixels, read_image
from minefire.core.progress import progress
from minefire.data.dataset import Sample
from minefire.training.augment.geometry import Example

CACHE_BYTES = 2 << 30


class ImageCache:
    """Holds images at no more than `size` pixels a side. Those past `limit` bytes are read each time."""

    def __init__(self, samples: Sequence[Sample], size: int, limit: int = CACHE_BYTES) -> None:
        self.samples, self.size = samples, size
        needed = np.cumsum([3 * np.prod(self._stored_size(sample)) for sample in samples])
        fitting = samples[: int(np.searchsorted(needed, limit, side="right"))]
        with ThreadPoolExecutor() as pool:
            self.cached = list(progress(pool.map(self._read, fitting), "Reading images", total=len(fitting)))

    def _stored_size(self, sample: Sample) -> tuple[int, int]:
        scale = min(self.size / max(sample.width, sample.height), 1)
        return max(round(sample.width * scale), 1), max(round(sample.height * scale), 1)

    def _read(self, sample: Sample) -> Pixels:
        pixels = read_image(sample.path, at_least=self.size)
        return np.asarray(cv2.resize(pixels, self._stored_size(sample)), np.uint8)

    def __getitem__(self, index: int) -> Example:
        sample = self.samples[index]
        pixels = self.cached[index] if index < len(self.cached) else self._read(sample)
        scale = np.array((pixels.shape[1] / sample.width, pixels.shape[0] / sample.height) * 2, np.float32)
        return Example(pixels, sample.boxes * scale, sample.class_ids, np.array(sample.labelled))
