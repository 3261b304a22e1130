"""What a label file says, before it is checked against its image."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from minefire.data.dataset import Split


def printable(text: str) -> str:
    """A file name may hold control characters, or bytes that are not UTF-8."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


class Fault(NamedTuple):
    """Why a file was set aside. Paths are relative to the source."""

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
    box: tuple[float, float, float, float]
    line: int | None = None


@dataclass(slots=True)
class ImageLabels:
    """The labels of one image."""

    file: str
    boxes: list[LabelBox] = field(default_factory=list)
    fractions: bool = False  # Are the boxes in fractions of the image, and not in pixels?
    stated_size: tuple[float, float] | None = None
    model_labelled: bool = False
    mends: list[str] = field(default_factory=list)
    error: LabelError | None = None


@dataclass
class FoundLabels:
    """All that one format's reader found in a source."""

    format: str
    labels: dict[str, ImageLabels] = field(default_factory=dict)
    faults: list[Fault] = field(default_factory=list)  # Of files that lead to no image
    unreadable: list[Fault] = field(default_factory=list)  # Files that may label many images
    notes: list[str] = field(default_factory=list)
    splits: dict[Split, set[str]] = field(default_factory=dict)
    class_names: set[str] = field(default_factory=set)  # Listed by the source, whether used or not

    def add(self, image: str, labels: ImageLabels) -> None:
        """Confirmed labels replace a draft. Any other two files for one image must agree."""
        known = self.labels.setdefault(image, labels)
        if known is labels:
            return
        if known.model_labelled != labels.model_labelled:
            self.labels[image] = labels if known.model_labelled else known
        elif labels.error or sorted(row[:2] for row in known.boxes) != sorted(
            row[:2] for row in labels.boxes
        ):
            known.error = LabelError(f"{labels.file} has other labels for {image}. Remove one of the two.")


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


def enclosing_box(points: list[float]) -> tuple[float, float, float, float]:
    """The box around x, y, x, y and so on."""
    xs, ys = points[::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)
