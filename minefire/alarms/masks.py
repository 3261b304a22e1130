"""Areas of a view in which detections are ignored."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from minefire.alarms.history import Box
from minefire.alarms.settings import Polygon

_CELLS = 256
_MOSTLY = 0.7  # A fire that spreads out of a masked area must still alarm.


class Masks:
    def __init__(self, polygons: Sequence[Polygon]) -> None:
        self._masked = np.zeros((_CELLS, _CELLS), np.uint8)
        for polygon in polygons:  # One at a time: drawn together, their overlaps would cancel.
            cv2.fillPoly(self._masked, [np.round(np.array(polygon) * _CELLS).astype(np.int32)], (1,))

    def hide(self, box: Box, width: int, height: int) -> bool:
        x1, y1, x2, y2 = (
            max(edge / side * _CELLS, 0) for edge, side in zip(box, (width, height) * 2, strict=True)
        )
        cells = self._masked[int(y1) : math.ceil(y2), int(x1) : math.ceil(x2)]
        return bool(np.count_nonzero(cells) > _MOSTLY * cells.size)
