"""Smoke and dust, laid over real footage."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from minefire.core.images import Pixels
from minefire.synthetic.canvas import Patch, clouds, tinted
from minefire.synthetic.combustion import Plume

Frames = Iterable[tuple[float, Pixels]]

PLUME_ONSET_SECONDS = 1.5
_PLUME_GROWTH_SECONDS = 4.0
_DUST, _MIST = (95, 115, 132), (200, 200, 200)


def random_plume(image: Pixels, rng: Generator) -> Plume:
    """Darker or paler than what is behind it, since smoke of the same grey would be an example of nothing."""
    rows, columns = image.shape[:2]
    x, y, width, height = rng.uniform((0.25, 0.65, 0.15, 0.3), (0.75, 0.95, 0.45, 0.75)) * (
        (columns, rows) * 2
    )
    contrast, lean, phase = rng.uniform((45, -0.9, 0), (110, 0.9, 256))
    behind = image[max(int(y - height), 0) : int(y) + 1, int(x)].mean()
    return Plume(x, y, width, height, lean, behind + contrast if behind < 125 else behind - contrast, phase)


def with_plume(frames: Frames, rng: Generator) -> Iterator[tuple[float, Pixels]]:
    """Smoke starts at `PLUME_ONSET_SECONDS` and grows from one source."""
    plume, pace = None, rng.uniform(0.4, 1.2)
    for seconds, frame in frames:
        plume, smoky = plume or random_plume(frame, rng), frame.copy()
        if (grown := min((seconds - PLUME_ONSET_SECONDS) / _PLUME_GROWTH_SECONDS, 1)) > 0:
            size = 0.3 + 0.7 * grown
            replace(plume, width=size * plume.width, height=size * plume.height).paint(smoky, seconds * pace)
        yield seconds, smoky


def with_dust(frames: Frames, rng: Generator) -> Iterator[tuple[float, Pixels]]:
    """Thin dust or mist drifts through the view, with no source and no outline."""
    colour = (_DUST, _MIST)[rng.integers(2)]
    start, wind, density = rng.uniform((0, -6, 0.1), (256, 6, 0.3))
    for seconds, frame in frames:
        dusty = frame.copy()
        patch = Patch.of(dusty, 0, 0, dusty.shape[1], dusty.shape[0])
        drifts = clouds(patch.x * 0.06 + start + wind * seconds, patch.y * 0.14 + start + seconds)
        patch.cover(tinted(np.ones_like(drifts), colour), np.clip(density * (1 + 0.5 * drifts), 0, 1))
        yield seconds, dusty
