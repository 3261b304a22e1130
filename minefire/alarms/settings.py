"""What a site may set for each camera's alarms."""

from typing import Annotated, Literal

from pydantic import Field

from minefire.core.settings import Settings

Sensitivity = Literal["low", "normal", "high"]
Fraction = Annotated[float, Field(ge=0, le=1)]
# Corners as x, y in fractions of the frame, so that a mask outlives a change of resolution.
Polygon = Annotated[tuple[tuple[Fraction, Fraction], ...], Field(min_length=3, max_length=64)]


class AlarmSettings(Settings):
    sensitivity: Sensitivity = "normal"
    masks: tuple[Polygon, ...] = Field((), max_length=32, description="Areas that raise no alarm")
    clear_seconds: float = Field(
        10, ge=1, le=3600, description="An alarm ends after this long without a sign"
    )
