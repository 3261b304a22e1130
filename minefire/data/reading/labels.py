"""What a label file says, before it is checked against its image."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from minefire.data.reading.shapes import Box

KEPT_DIFFICULT = "kept a box marked difficult or crowd as an ordinary box"
_SCORE_KEYS = ("score", "confidence", "conf")


def printable(text: str) -> str:
    """A file name may hold control characters, or bytes that are not UTF-8."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


class Fault(NamedTuple):
    """Why a file was set aside or mended. Paths are relative to the source."""

    file: str
    cause: str
    line: int | None = None
    image: str | None = None

    def __str__(self) -> str:
        return printable(f"{self.file}{f', line {self.line}' if self.line else ''}: {self.cause}")


class LabelError(Exception):
    """Makes one label file unusable, and leaves the rest of its source alone."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.line = cause, line


class LabelBox(NamedTuple):
    """A box as its label file gives it."""

    name: str
    box: Box = (0, 0, 0, 0)
    line: int | None = None
    normalised: bool = False  # In fractions of the image, and not in pixels
    refusal: str | None = None  # Why the shape gives no box. It does not matter if its class is dropped.


@dataclass(slots=True)
class ImageLabels:
    """The labels of one image."""

    file: str
    boxes: list[LabelBox] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)  # Labels of the whole image
    stated_size: tuple[float, float] | None = None
    drawn_upright: bool = False  # The tool applies the EXIF orientation, whatever size it states.
    model_labelled: bool = False
    submitted: bool | None = None  # Whether a person finished this image, if the format says
    mends: list[str] = field(default_factory=list)
    error: LabelError | None = None

    def state_size(self, width: object, height: object) -> None:
        with suppress(LabelError):  # Without a stated size, the image's own is used.
            self.stated_size = (number(width, "width"), number(height, "height"))


def number(value: object, what: str, line: int | None = None) -> float:
    """A finite number, written with a decimal point or comma."""
    try:
        parsed = float(str(value).replace(",", "."))
    except ValueError:
        parsed = math.nan
    if not math.isfinite(parsed):
        fault = "is missing" if value is None else f"is {str(value)[:40]!r}, not a number"
        raise LabelError(f"{what} {fault}", line)
    return parsed


def score_in(fields: Mapping[str, object]) -> float | None:
    """A model's confidence, if a shape's fields hold one."""
    key = next((key for key in _SCORE_KEYS if fields.get(key) not in (None, "")), None)
    return number(fields[key], f"`{key}`") if key else None


def is_prediction(fields: Mapping[str, object]) -> bool:
    """Converters give hand-drawn boxes a score of 1."""
    return score_in(fields) not in (None, 1)


def no_area(name: str, kind: object) -> LabelBox:
    cause = f"a {str(kind)[:40]} of class {name!r} gives no box. Draw a rectangle or a polygon."
    return LabelBox(name, refusal=cause)
