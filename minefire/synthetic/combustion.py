"""Flames and smoke. Each paints itself at any moment and returns its box."""

from dataclasses import dataclass

import numpy as np

from minefire.core.images import Pixels
from minefire.synthetic.canvas import Box, Patch, clouds, tinted

# From dull red through orange to a white core.
_HEAT_COLOURS = np.stack(
    [
        np.interp(np.linspace(0, 1, 256), (0, 0.2, 0.5, 0.75, 1), levels)
        for levels in ((5, 15, 35, 110, 215), (35, 95, 160, 220, 250), (170, 245, 255, 255, 255))
    ],
    axis=1,
).astype(np.uint8)


@dataclass(frozen=True)
class Flame:
    """A flame with its base at `x`, `y`. `phase` seeds its shape."""

    x: float
    y: float
    width: float
    height: float
    phase: float

    def paint(self, image: Pixels, seconds: float) -> Box | None:
        self._light_surroundings(image, seconds)
        top, bottom = self.y - 1.5 * self.height, self.y + 0.1 * self.height
        patch = Patch.of(image, self.x - self.width, top, self.x + self.width, bottom)
        across, up = (patch.x - self.x) / self.width * 2, (self.y - patch.y) / self.height
        sway = clouds(across * 5 + self.phase, up * 22 - seconds * 47)
        tongues = clouds(across * 20 + sway * 4 + self.phase * 3 + seconds * 11, up * 20 - seconds * 61)
        across = across + 0.25 * sway * up
        heat = 0.9 - 0.8 * across**2 - 0.85 * up + tongues * (0.1 + 0.17 * up)
        heat = np.clip(np.minimum(heat, (up + 0.08 - 0.2 * across**2 + 0.02 * tongues) * 6), 0, 1)
        opacity = np.minimum(heat * 7, 1) * np.clip((1.5 - up) * 5, 0, 1)
        patch.cover(_HEAT_COLOURS[(heat * 255).astype(np.uint8)], opacity)
        return patch.bounds(opacity > 0.6)

    def _light_surroundings(self, image: Pixels, seconds: float) -> None:
        reach, middle = 1.2 * (self.width + self.height), self.y - self.height / 3
        patch = Patch.of(image, self.x - reach, middle - reach, self.x + reach, middle + reach)
        nearness = np.maximum(1 - np.hypot(patch.x - self.x, patch.y - middle) / reach, 0)
        pulse = 1 + 0.12 * float(np.sin(seconds * 13 + self.phase) * np.sin(seconds * 4.7))
        reflectance = np.minimum(patch.pixels[..., 1] / np.float32(90), 0.7) + 0.3
        patch.add_light(nearness**2 * reflectance * pulse, (8, 50, 125))


@dataclass(frozen=True)
class Plume:
    """Smoke that rises from `x`, `y`, widens, and leans with the ventilation. `grey` is 0 to 255."""

    x: float
    y: float
    width: float
    height: float
    lean: float
    grey: float
    phase: float

    def paint(self, image: Pixels, seconds: float) -> Box | None:
        reach = self.width * (1 + abs(self.lean))
        patch = Patch.of(image, self.x - reach, self.y - 1.2 * self.height, self.x + reach, self.y)
        across = (patch.x - self.x) / self.width * 2
        up = np.maximum(self.y - patch.y, 0) / self.height
        across = across - self.lean * up**2
        billows = clouds(across * 17 + self.phase, up * 48 - seconds * 11)
        curls = clouds(across * 30 + billows * 3 + seconds * 5, up * 80 - seconds * 24 + self.phase)
        body = 1 - (across / (0.22 + 0.9 * up)) ** 2 - up**6 + 0.24 * billows + 0.1 * curls
        opacity = 0.9 * np.clip(body * 1.3, 0, 1) * np.clip(np.minimum(up * 10, (1.2 - up) * 6), 0, 1)
        patch.cover(tinted(1 + 0.1 * curls + 0.08 * billows, (self.grey,) * 3), opacity)
        return patch.bounds(opacity > 0.25)
