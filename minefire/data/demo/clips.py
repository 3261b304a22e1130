"""Generated clips: a fire or smoke that should raise an alarm, and lights that should not."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from minefire.core.detections import Detection
from minefire.core.images import Pixels
from minefire.synthetic.lights import AMBER, RED, WARM, Lamp, headlights
from minefire.synthetic.roadway import Roadway
from minefire.synthetic.scene import FRAME_SIZE, add_sensor_noise, paint_burning, paint_setting, place_fire

ClipKind = Literal["fire", "smoke", "empty", "steady", "blinking", "rotating", "moving"]
LIGHT_KINDS: tuple[ClipKind, ...] = ("steady", "blinking", "rotating", "moving")


def demo_clip(
    kind: ClipKind, seconds: float = 10, fps: float = 10, seed: int = 0, background: Pixels | None = None
) -> Iterator[tuple[float, Pixels, list[Detection]]]:
    """Yields each frame's time, its pixels, and the boxes of its "fire", "smoke" or "light".

    `background` takes the place of the generated roadway.
    """
    rng = np.random.default_rng(seed)
    size = FRAME_SIZE if background is None else (background.shape[1], background.shape[0])
    roadway = Roadway.random(size, rng)
    setting = paint_setting(roadway, rng) if background is None else background
    flame, plume = place_fire(roadway, rng)
    colour = (AMBER, AMBER, RED, WARM)[rng.integers(4)]
    lamp = Lamp(flame.x, flame.y - flame.height / 2, size[0] * rng.uniform(0.012, 0.035), colour)
    hertz = rng.uniform(0.6, 2.2)
    for index in range(round(seconds * fps)):
        now, image = index / fps, setting.copy()
        if kind in LIGHT_KINDS:
            boxes = _paint_light(image, kind, lamp, now * hertz)
        else:
            boxes = [] if kind == "empty" else paint_burning(image, [flame if kind == "fire" else plume], now)
        yield now, add_sensor_noise(image, rng), boxes


def _paint_light(image: Pixels, kind: ClipKind, lamp: Lamp, cycles: float) -> list[Detection]:
    lamps, power, beam = [lamp], 1.0, None
    if kind == "blinking" and cycles % 1 >= 0.55:
        return []
    if kind == "rotating":
        beam = cycles * math.tau
        power = 0.8 + 0.35 * math.sin(beam)
    if kind == "moving":  # A vehicle drives to and fro, and grows as it comes nearer.
        way = math.sin(cycles * 0.35)
        x, y = image.shape[1] * (0.5 + 0.4 * way), lamp.y + 0.05 * image.shape[0] * way
        lamps = headlights(x, y, lamp.radius * (0.75 + 0.3 * way), lamp.colour)
    for each in lamps:
        each.paint(image, power, beam)
    return [Detection("light", 1.0, each.box) for each in lamps]
