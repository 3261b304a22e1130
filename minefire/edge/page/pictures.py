"""A frame with its boxes, at a size for the page."""

from collections.abc import Iterable

from minefire.core.detections import Detection
from minefire.core.drawing import draw_detections
from minefire.core.images import Pixels, encode_jpeg
from minefire.core.letterbox import resize_long_side

_SIZE = 640
_QUALITY = 75


def picture(frame: Pixels, detections: Iterable[Detection]) -> bytes:
    scale = _SIZE / max(frame.shape[:2])
    scaled = [
        Detection(label, score, (x1 * scale, y1 * scale, x2 * scale, y2 * scale))
        for label, score, (x1, y1, x2, y2) in detections
    ]
    return encode_jpeg(draw_detections(resize_long_side(frame, _SIZE), scaled), _QUALITY)
