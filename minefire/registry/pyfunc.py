"""Lets `mlflow.pyfunc.load_model` run a registered bundle. Nothing is pickled."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from minefire.core.images import Pixels
from minefire.runtime.detector import Detector


class BundleModel:
    """A bundle behind MLflow's `predict` interface."""

    def __init__(self, bundle: Path) -> None:
        self.detector = Detector.load(bundle)

    def predict(
        self, images: Pixels | Iterable[Pixels], params: dict[str, Any] | None = None
    ) -> list[list[dict[str, Any]]]:
        """Takes one uint8 BGR image, or several. Gives a list of detections for each."""
        batch = [images] if isinstance(images, np.ndarray) and images.ndim == 3 else images
        return [self.detector(np.asarray(image)).as_json() for image in batch]


def _load_pyfunc(path: str) -> BundleModel:
    """MLflow calls this by name."""
    return BundleModel(Path(path))
