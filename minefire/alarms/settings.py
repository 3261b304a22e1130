"""What a site may set for each camera's alarms."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from minefire.core.settings import Settings

Sensitivity = Literal["low", "normal", "high"]
Fraction = Annotated[float, Field(ge=0, le=1)]
# Corners as x, y in fractions of the frame, so that a mask outlives a change of resolution.
Polygon = Annotated[tuple[tuple[Fraction, Fraction], ...], Field(min_length=3, max_length=64)]

MAX_MASKS = 32
_SMALLEST_REGION = 0.02


def _check_region(box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if min(box[2] - box[0], box[3] - box[1]) < _SMALLEST_REGION:
        raise ValueError(f"give [left, top, right, bottom], at least {_SMALLEST_REGION} wide and high")
    return box


Rectangle = Annotated[tuple[Fraction, Fraction, Fraction, Fraction], AfterValidator(_check_region)]


class AlarmSettings(Settings):
    sensitivity: Sensitivity = "normal"
    masks: tuple[Polygon, ...] = Field((), max_length=MAX_MASKS, description="Areas that raise no alarm")
    regions: tuple[Rectangle, ...] = Field((), max_length=4, description="Areas that always get a close look")
    close_look: bool = Field(True, description="Search the rest of the view for small fires")
    clear_seconds: float = Field(
        10, ge=1, le=3600, description="An alarm ends after this long without a sign"
    )
