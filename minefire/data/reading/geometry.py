"""Fits the boxes of a label file to its image, and mends what is harmless."""

from collections.abc import Callable
from pathlib import Path

from PIL import ExifTags, Image

from minefire.data.reading.labels import ImageLabels, LabelBox, LabelError
from minefire.data.reading.shapes import Box, enclosing_box

MAX_OVERRUN = 0.1  # Of the image's side
_ROUNDING = 0.51  # Pixels of overrun that are not worth a mention
_SAME_SHAPE = 0.02

# Where a point of the stored pixels lies in the upright image, for each EXIF quarter turn.
_TURNS: dict[int, Callable[[float, float], tuple[float, float]]] = {
    5: lambda x, y: (y, x),
    6: lambda x, y: (1 - y, x),
    7: lambda x, y: (1 - y, 1 - x),
    8: lambda x, y: (y, 1 - x),
}


def fit_boxes(labels: ImageLabels, width: int, height: int, root: Path, image: str) -> list[LabelBox]:
    """The boxes in pixels of the upright image. Each mend is noted in `labels`."""
    in_pixels = [each.box for each in labels.boxes if not each.normalised]
    to_pixels = _to_pixels(labels, in_pixels, width, height, root / image) if in_pixels else None
    fitted = []
    for name, box, line, normalised, refusal in labels.boxes:
        if refusal:
            raise LabelError(refusal, line)
        if box[2] <= box[0] or box[3] <= box[1]:
            raise LabelError(f"a box of class {name!r} has no area. Remove it or draw it again.", line)
        if not normalised and box[2] <= 1.5 and box[3] <= 1.5:
            raise LabelError("a box looks like fractions of the image, but this format takes pixels", line)
        x1, y1, x2, y2 = to_pixels(box) if to_pixels and not normalised else _scaled(box, width, height)
        if x1 < 0 or y1 < 0 or x2 > width or y2 > height:
            across, down = max(-x1, x2 - width), max(-y1, y2 - height)
            outside = x1 >= width or y1 >= height or x2 <= 0 or y2 <= 0
            if outside or max(across / width, down / height) > MAX_OVERRUN:
                raise LabelError(
                    f"the box ({x1:.0f}, {y1:.0f}, {x2:.0f}, {y2:.0f}) reaches far outside "
                    f"the {width}×{height} image. Draw it again.",
                    line,
                )
            if max(across, down) > _ROUNDING:
                labels.mends.append("clipped a box to its image")
            x1, y1, x2, y2 = max(x1, 0), max(y1, 0), min(x2, width), min(y2, height)
        if not (x2 - x1 >= 0.01 and y2 - y1 >= 0.01):  # Also refuses a NaN
            raise LabelError(f"a box of class {name!r} has no area. Remove it or draw it again.", line)
        fitted.append(LabelBox(name, (x1, y1, x2, y2), line))
    return fitted


def _scaled(box: Box, across: float, down: float) -> Box:
    return box[0] * across, box[1] * down, box[2] * across, box[3] * down


def _to_pixels(
    labels: ImageLabels, boxes: list[Box], width: int, height: int, image: Path
) -> Callable[[Box], Box]:
    if not labels.stated_size or min(labels.stated_size) <= 0 or labels.stated_size == (width, height):
        return lambda box: box
    stated_width, stated_height = labels.stated_size
    if abs(stated_width * height / (stated_height * width) - 1) <= _SAME_SHAPE:
        labels.mends.append("scaled boxes to an image that was resized after labelling")
        return lambda box: _scaled(box, width / stated_width, height / stated_height)
    with Image.open(image) as stored:
        turn = _TURNS.get(stored.getexif().get(ExifTags.Base.Orientation, 1))
    if turn is None or labels.stated_size != (height, width):
        raise LabelError(
            f"made for a {stated_width:g}×{stated_height:g} image, but {image.name} is {width}×{height}. "
            "Restore the image, or correct the size in the labels."
        )
    right, bottom = (max(box[side] for box in boxes) - 1 for side in (2, 3))
    if labels.drawn_upright or (right <= width and bottom <= height and (right > height or bottom > width)):
        labels.mends.append("ignored a stated size that leaves out the image's EXIF orientation")
        return lambda box: box
    labels.mends.append("turned boxes that were drawn without the image's EXIF orientation")

    def upright(box: Box) -> Box:
        (x1, y1), (x2, y2) = turn(box[0] / height, box[1] / width), turn(box[2] / height, box[3] / width)
        return enclosing_box([x1 * width, y1 * height, x2 * width, y2 * height])

    return upright
