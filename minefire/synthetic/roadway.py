"""An empty mine roadway in perspective: rock, steel arches, pipes, and rails or a conveyor."""

from dataclasses import dataclass

import cv2
import numpy as np

from minefire.core.images import Pixels
from minefire.synthetic.canvas import Field, clouds, tinted

_FAR_METRES = 45
_ROCKS = ((150, 160, 168), (118, 146, 172), (165, 160, 150), (135, 150, 145), (105, 135, 165))


@dataclass(frozen=True)
class Roadway:
    """A roadway and its camera. Positions are metres right of centre, above the floor, and ahead."""

    size: tuple[int, int]
    vanishing_point: tuple[float, float]
    focal_length: float
    camera: tuple[float, float]
    half_width: float
    roof: float

    @classmethod
    def random(cls, size: tuple[int, int], rng: np.random.Generator) -> "Roadway":
        width, height = size
        return cls(
            size,
            vanishing_point=(width * rng.uniform(0.2, 0.8), height * rng.uniform(0.3, 0.55)),
            focal_length=width * rng.uniform(0.5, 0.8),
            camera=(rng.uniform(-1, 1), rng.uniform(1.3, 1.9)),
            half_width=rng.uniform(2, 2.9),
            roof=rng.uniform(2.9, 3.8),
        )

    def project(self, right: float, up: float, ahead: float) -> tuple[float, float]:
        scale = self.focal_length / ahead
        x, y = self.vanishing_point
        return x + (right - self.camera[0]) * scale, y + (self.camera[1] - up) * scale

    def paint(self, rng: np.random.Generator) -> Pixels:
        right, up, ahead = self._surface_seen()
        on_floor = up < 0.02
        around = np.where(on_floor, right, np.arctan2(right, up) * self.half_width + 20)
        shift = rng.uniform(0, 256)
        relief = clouds(around * 38 + shift, ahead * 26)
        shade = 0.62 + 0.11 * relief + 0.07 * clouds(around * 150, ahead * 90 + shift)

        along_arch = (ahead / rng.uniform(0.9, 1.6) + shift) % 1
        shade[~on_floor & (along_arch < 0.34)] *= 0.5  # The shadow behind each arch
        shade[~on_floor & (along_arch < 0.15)] = rng.uniform(0.65, 1.05)
        shade[on_floor] *= 0.75
        track = rng.uniform(-0.7, 0.7)
        has_rails = rng.random() < 0.6
        if has_rails:
            shade[on_floor & (np.abs(right - track) < 0.7) & (ahead * 1.5 % 1 < 0.3)] *= 0.5

        shade = shade.astype(np.float32)
        for offset in (-0.45, 0.45) if has_rails else ():
            self._run(shade, (track + offset, 0), (track + offset, 0.1), 0.15)
            self._run(shade, (track + offset - 0.035, 0.1), (track + offset + 0.035, 0.1), 1.3)
        wall = rng.choice((-0.88, 0.88)) * self.half_width
        for height in rng.uniform(0.9, 2, rng.integers(1, 4)):
            self._run(shade, (wall, height), (wall, height + 0.09), 0.2)
            self._run(shade, (wall, height + 0.06), (wall, height + 0.09), 0.95)
        if not has_rails:
            self._conveyor(shade, -0.55 * wall)

        pools = 1 + 0.3 * np.cos(ahead * rng.uniform(0.6, 1.3) + shift)
        light = rng.uniform(0.4, 1) * pools / (1 + (ahead / rng.uniform(5, 13)) ** 2)
        return tinted(cv2.GaussianBlur(shade * light + 0.03, (3, 3), 0.7), _ROCKS[rng.integers(len(_ROCKS))])

    def _surface_seen(self) -> tuple[Field, Field, Field]:
        """Where each pixel's ray meets the floor or the arch, which is half an ellipse."""
        (width, height), (x, y) = self.size, self.vanishing_point
        across = (np.arange(width, dtype=np.float32)[None, :] - x) / self.focal_length
        rise = (y - np.arange(height, dtype=np.float32)[:, None]) / self.focal_length
        ray = (across / self.half_width, rise / self.roof)
        eye = (self.camera[0] / self.half_width, self.camera[1] / self.roof)
        square, linear = ray[0] ** 2 + ray[1] ** 2 + 1e-9, ray[0] * eye[0] + ray[1] * eye[1]
        to_arch = (np.sqrt(linear**2 + square * (1 - eye[0] ** 2 - eye[1] ** 2)) - linear) / square
        to_floor = self.camera[1] / np.maximum(-rise, self.camera[1] / _FAR_METRES)
        ahead = np.minimum(to_arch, to_floor)
        return self.camera[0] + across * ahead, self.camera[1] + rise * ahead, ahead

    def _run(self, shade: Field, one: tuple[float, float], other: tuple[float, float], tone: float) -> None:
        """Paints a strip that runs the length of the roadway between two points of its section."""
        corners = [(*one, 0.7), (*other, 0.7), (*other, _FAR_METRES), (*one, _FAR_METRES)]
        self._face(shade, corners, tone)

    def _face(self, shade: Field, corners: list[tuple[float, float, float]], tone: float) -> None:
        sixteenths = np.array([self.project(*corner) for corner in corners]) * 16
        cv2.fillConvexPoly(shade, sixteenths.astype(np.int32), (tone,), shift=4)

    def _conveyor(self, shade: Field, centre: float) -> None:
        edges = (centre - 0.5, centre + 0.5)
        for ahead in np.arange(1.5, 20, 1.3).tolist():
            for edge in edges:
                leg = [(edge - 0.03, 0), (edge + 0.03, 0), (edge + 0.03, 0.7), (edge - 0.03, 0.7)]
                self._face(shade, [(right, up, ahead) for right, up in leg], 0.9)
        for edge in edges:
            self._run(shade, (edge, 0.6), (edge, 0.72), 1)
        self._run(shade, (edges[0], 0.72), (edges[1], 0.72), 0.3)
        self._run(shade, (centre - 0.28, 0.74), (centre + 0.28, 0.74), 0.12)
