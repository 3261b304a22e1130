"""Finds the places in a view that are worth a close look: small flicker, and faint boxes in a tiled scan."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from minefire.alarms.history import Box, Grey, History, has_changed

_FLICKER_LEVELS = 5  # More than noise and compression give
_WARM_LEVELS, _DIMMEST_RED, _BURNT_OUT = 25, 90, 225  # The first is red's lead over blue.
_VIVID_LEVELS, _VIVID_RED = 70, 160
# Against 1 for flicker in a vivid colour. Skin and wood are warm but dull, and lamps white.
_DULL_WEIGHT, _NEW_COLOUR_WEIGHT = 0.55, 0.55
# Of the frame's width. A spot runs into the traffic beside it, and the scan finds larger fires.
_LARGEST_SPOT = 0.035
_STEADY_SECONDS, _USUAL_SECONDS = 1.5, 15.0
_CELL = 4  # Pixels of the history's frames
_FAINTEST_HEAT = 0.2
_MOST_PEAKS = 4
# Three by three tiles that overlap a little, as corners in fractions of the frame
_TILES = [(x, y, x + 0.36, y + 0.36) for y in (0.32, 0.64, 0) for x in (0.32, 0, 0.64)]


class Hint(NamedTuple):
    """A place in the frame that may burn. `strength` is 0 to 1."""

    box: Box
    strength: float


class FlameMap:
    """How steadily each small cell has flickered in a flame's colour, or has newly taken that colour.

    A passing light does either for a frame or two. A flame goes on doing it.
    """

    def __init__(self) -> None:
        self._heat: Grey = np.zeros((0, 0), np.float32)
        self._usually_warm: Grey = self._heat

    def update(self, step: float, history: History) -> None:
        """`step` is the time since the last update, which need not be at every frame."""
        if len(frames := history.last(3)) < 3:
            return
        before, middle, after = frames
        peak, dip = cv2.subtract(middle, cv2.max(before, after)), cv2.subtract(cv2.min(before, after), middle)
        blue, _, red = cv2.split(history.colour)
        warmth = cv2.subtract(red, blue)
        is_warm = (warmth > _WARM_LEVELS) & (red > _DIMMEST_RED)
        warm = _cells(is_warm)
        flickers = _cells((cv2.max(peak, dip) > _FLICKER_LEVELS) & (is_warm | (red > _BURNT_OUT)))
        flickers *= _DULL_WEIGHT + (1 - _DULL_WEIGHT) * _cells((warmth > _VIVID_LEVELS) & (red > _VIVID_RED))
        if not self._heat.size:
            self._heat, self._usually_warm = np.zeros_like(warm), warm
        now = np.maximum(flickers, _NEW_COLOUR_WEIGHT * (warm - self._usually_warm))
        self._heat += (1 - math.exp(-step / _STEADY_SECONDS)) * (now - self._heat)
        self._usually_warm += (1 - math.exp(-step / _USUAL_SECONDS)) * (warm - self._usually_warm)

    def hints(self, width: int) -> Iterator[Hint]:
        """The strongest spots, in a frame of this width."""
        heat = self._heat.copy()
        for _ in range(_MOST_PEAKS if heat.size else 0):
            _, strength, _, spot = cv2.minMaxLoc(heat)
            if strength < _FAINTEST_HEAT:
                return
            like_it = (0.3 * strength, 1, 8 | cv2.FLOODFILL_FIXED_RANGE)
            left, top, across, down = cv2.floodFill(heat, None, spot, 0, *like_it)[3]
            reach = _LARGEST_SPOT * heat.shape[1] / 2
            corners = np.clip(
                [(left, top), (left + across - 1, top + down - 1)],
                np.subtract(spot, reach),
                np.add(spot, reach),
            )
            corners = corners.ravel() * width / heat.shape[1]
            yield Hint(tuple(corners.tolist()), strength)


def _cells(chosen: Grey) -> Grey:
    """1 at and beside each cell that has three of the chosen pixels."""
    size = tuple(max(side // _CELL, 1) for side in chosen.shape[::-1])
    share = cv2.resize(chosen.view(np.uint8) * np.uint8(255), size, interpolation=cv2.INTER_AREA)
    full = 3 * 255 // _CELL**2
    return cv2.dilate(np.minimum(share, full), np.ones((2, 2))) / np.float32(full)


class TileScan:
    """Goes round the tiles of a view, and passes over those that have not changed."""

    def __init__(self) -> None:
        self._order = deque(_TILES)
        self._scanned: dict[Box, Grey] = {}

    def next_tile(self, grey: Grey) -> Box | None:
        """In fractions of the frame."""
        for _ in _TILES:
            tile = self._order[0]
            self._order.rotate(-1)
            left, top, right, bottom = (np.array(tile) * np.tile(grey.shape[::-1], 2)).astype(int)
            part = grey[top:bottom, left:right]
            if tile not in self._scanned or has_changed(self._scanned[tile], part):
                self._scanned[tile] = part.copy()
                return tile
        return None
