"""Things that are no fire but look like one: lamps, headlights, beacons, sparks and dust."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from minefire.core.images import Pixels
from minefire.synthetic.canvas import Box, Colour, Patch, clouds, tinted

WHITE: Colour = (255, 245, 235)
WARM: Colour = (150, 215, 255)
AMBER: Colour = (20, 140, 255)
RED: Colour = (35, 45, 255)
LIGHT_COLOURS = (WHITE, WARM, AMBER, RED)


@dataclass(frozen=True)
class Lamp:
    """A light with a saturated core and a halo. `stretch` is its width over its height."""

    x: float
    y: float
    radius: float
    colour: Colour
    stretch: float = 1
    rays: float = 0

    @property
    def box(self) -> Box:
        across, up = 2 * self.radius * self.stretch, 2 * self.radius
        return (self.x - across, self.y - up, self.x + across, self.y + up)

    def paint(self, image: Pixels, power: float = 1, beam: float | None = None) -> None:
        """`beam` is the direction, in radians, in which a rotating mirror throws the light."""
        wide, tall = 6 * self.radius * self.stretch, 6 * self.radius
        patch = Patch.of(image, self.x - wide, self.y - tall, self.x + wide, self.y + tall)
        across, down = (patch.x - self.x) / (self.radius * self.stretch), (patch.y - self.y) / self.radius
        squared = across**2 + down**2
        halo = 1.5 / (1 + 0.7 * squared)
        if self.rays:
            halo += self.rays * np.exp(-5 * np.minimum(np.abs(across), np.abs(down)))
        if beam is not None:
            along = (across * math.cos(beam) + down * math.sin(beam)) / np.sqrt(squared + 0.01)
            halo += 0.8 * np.maximum(along, 0) ** 6
        patch.add_light(power * halo * np.maximum(1 - squared / 36, 0) ** 2, self.colour)
        patch.add_light(power * np.clip(1.6 - 1.6 * squared, 0, 1), (200, 220, 220))


def headlights(x: float, y: float, radius: float, colour: Colour) -> list[Lamp]:
    return [Lamp(x + side * 3.5 * radius, y, radius, colour, rays=0.35) for side in (-1, 1)]


def paint_sparks(image: Pixels, x: float, y: float, spread: float, rng: np.random.Generator) -> None:
    """One moment of a grinder's shower: a hot point at `x`, `y`, and streaks that fly out and down."""
    streaks = np.zeros_like(image)
    for angle, start, length in rng.uniform(
        (0.2, 0, 0.08), (math.pi - 0.2, 0.6, 0.25), (rng.integers(8, 25), 3)
    ):
        ends = (x, y) + np.outer((start, start + length), (math.cos(angle), math.sin(angle))) * spread * 0.8
        cv2.line(streaks, *ends.astype(int).tolist(), (70, 180, 255), max(round(spread / 60), 1), cv2.LINE_AA)  # type: ignore[call-overload]
    image[:] = cv2.add(image, streaks)
    Lamp(x, y, spread / 16, WARM).paint(image, rng.uniform(0.6, 1.3))


def add_dust(image: Pixels, rng: np.random.Generator) -> None:
    """A thin brown haze with no source and no edge."""
    patch = Patch.of(image, 0, 0, image.shape[1], image.shape[0])
    drifts = clouds(patch.x * 0.06 + rng.uniform(0, 256), patch.y * 0.14 + rng.uniform(0, 256))
    opacity = np.clip(rng.uniform(0.1, 0.25) * (1 + 0.35 * drifts), 0, 1)
    patch.cover(tinted(np.ones_like(opacity), (95, 115, 132)), opacity)


def add_decoy(image: Pixels, rng: np.random.Generator) -> Box:
    """Paints a lamp, a beacon or a pair of headlights at a random place on `image`; returns its box."""
    height, width = image.shape[:2]
    x, y = width * rng.uniform(0.05, 0.95), height * rng.uniform(0.05, 0.95)
    radius = max(min(height, width) * 0.012 * 5 ** rng.random(), 1)
    colour = LIGHT_COLOURS[rng.integers(len(LIGHT_COLOURS))]
    kind = rng.random()
    if kind < 0.25:
        lamps = headlights(x, y, radius * 0.7, colour)
    else:
        lamps = [Lamp(x, y, radius, colour, rng.uniform(0.7, 1.6), rng.choice((0, 0, 0.5)).item())]
    for lamp in lamps:
        lamp.paint(image, rng.uniform(0.6, 1.3), beam=rng.uniform(0, math.tau) if kind > 0.8 else None)
    return (*lamps[0].box[:2], *lamps[-1].box[2:])
