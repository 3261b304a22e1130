"""The axis-aligned box around each shape that labelling tools draw. Angles are clockwise, in degrees."""

import math
from collections.abc import Sequence

Box = tuple[float, float, float, float]


def enclosing_box(points: Sequence[float]) -> Box:
    """The box around x, y, x, y and so on."""
    xs, ys = points[::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def rotated_box(box: Box, degrees: float, pivot: tuple[float, float] | None = None) -> Box:
    """The box around a rectangle that is rotated about `pivot`, by default its centre."""
    x1, y1, x2, y2 = box
    if not degrees or x2 <= x1 or y2 <= y1:  # Rotation would hide that it has no area.
        return box
    px, py = pivot or ((x1 + x2) / 2, (y1 + y2) / 2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    offsets = [(x - px, y - py) for x in (x1, x2) for y in (y1, y2)]
    return enclosing_box([at for x, y in offsets for at in (px + x * cos - y * sin, py + x * sin + y * cos)])


def ellipse_box(x: float, y: float, radius_x: float, radius_y: float, degrees: float = 0) -> Box:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    across, down = math.hypot(radius_x * cos, radius_y * sin), math.hypot(radius_x * sin, radius_y * cos)
    return x - across, y - down, x + across, y + down
