"""What every part of a benchmark shares."""

import logging
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from minefire.bench.comparison.processes import our_process
from minefire.bench.inputs import write_camera_clip
from minefire.data.dataset import Dataset

log = logging.getLogger(__name__)


@dataclass
class Bench:
    """The options, and the bundle and clip that are made on first use."""

    data: Path
    dataset: Dataset
    scratch: Path
    minutes: float
    rounds: int
    video: Path | None
    given_bundle: Path | None

    @cached_property
    def trained(self) -> tuple[Path, list[dict[str, float]]]:
        """A new `minefire-nano` bundle, and each epoch's metrics."""
        folder = self.scratch / "nano"
        with our_process("minefire.bench.comparison.ours", self.scratch) as ours:
            return folder, ours("train_nano", self.dataset, self.minutes, folder)

    @property
    def bundle(self) -> Path:
        return self.given_bundle or self.trained[0]

    @cached_property
    def clip(self) -> Path:
        log.info("Encoding a camera's clip.")
        write_camera_clip(self.video, self.scratch / "camera.mp4")
        return self.scratch / "camera.mp4"
