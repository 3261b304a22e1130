"""Draws detections on an image."""

from collections.abc import Iterable

import cv2

from minefire.core.detections import Detection
from minefire.core.images import Pixels

_COLOURS = {"fire": (40, 80, 255), "smoke": (255, 200, 60)}
_OTHER_COLOUR = (90, 220, 90)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_detections(image: Pixels, detections: Iterable[Detection], scores: bool = True) -> Pixels:
    """Returns a copy of `image` with a captioned box for each detection."""
    drawn = image.copy()
    line = max(round(max(image.shape[:2]) / 400), 1)
    font_scale = 0.25 + 0.17 * line
    for label, score, box in reversed(list(detections)):
        x1, y1, x2, y2 = map(round, box)
        colour = _COLOURS.get(label, _OTHER_COLOUR)
        caption = f"{label} {score:.2f}" if scores else label
        (width, height), _ = cv2.getTextSize(caption, _FONT, font_scale, 1)
        left, top = max(min(x1, image.shape[1] - width - 4), 0), max(y1 - height - 6, 0)
        cv2.rectangle(drawn, (x1, y1), (x2, y2), colour, line + 1)
        cv2.rectangle(drawn, (left, top), (left + width + 4, top + height + 6), colour, cv2.FILLED)
        cv2.putText(
            drawn, caption, (left + 2, top + height + 2), _FONT, font_scale, (0, 0, 0), 1, cv2.LINE_AA
        )
    return drawn
