"""The kinds of image that the papers call hard."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from minefire.core.boxes import box_area
from minefire.data.dataset import Sample

SMALL_SHARE = 0.01
DARK_LEVEL = 0.2
HEAVY_SHARE = 0.3


class Slice(NamedTuple):
    """A subset of the images, and the metric reported for it."""

    key: str
    title: str
    rule: str
    metric: str
    holds: Callable[[Sample, Sequence[str]], bool]

    def images(self, samples: Sequence[Sample], classes: Sequence[str]) -> list[int]:
        return [index for index, sample in enumerate(samples) if self.holds(sample, classes)]


def _area_fractions(sample: Sample, classes: Sequence[str], name: str) -> NDArray[np.float32]:
    """The share of the image that each box of one class covers."""
    of_class = np.array(classes)[sample.class_ids] == name
    return box_area(sample.boxes[of_class]) / np.float32(sample.width * sample.height)


SLICES = (
    Slice(
        "small_fires",
        "Small fires",
        f"AP50 of fire, on images whose largest fire covers under {SMALL_SHARE:.0%}",
        "ap50_fire",
        lambda sample, classes: bool(
            0 < _area_fractions(sample, classes, "fire").max(initial=0) < SMALL_SHARE
        ),
    ),
    Slice(
        "dark",
        "Dark images",
        f"mAP50 on images with a mean grey level under {DARK_LEVEL:.0%}",
        "map50",
        lambda sample, _: sample.brightness < DARK_LEVEL,
    ),
    Slice(
        "heavy_smoke",
        "Heavy smoke",
        f"AP50 of smoke, on images where a smoke box covers {HEAVY_SHARE:.0%} or more",
        "ap50_smoke",
        lambda sample, classes: bool(_area_fractions(sample, classes, "smoke").max(initial=0) >= HEAVY_SHARE),
    ),
)
