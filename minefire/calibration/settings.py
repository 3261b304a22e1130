"""The `confirmation:` section of params.yaml: the alarm's operating point."""

from typing import Annotated

from pydantic import Field

from minefire.core.confirmation import Hazard
from minefire.core.settings import Settings


class ConfirmationSettings(Settings):
    """Thresholds are chosen for a false-alarm rate, unless they are pinned."""

    false_alarms_per_hour: float = Field(0.25, gt=0, description="For each camera and class, on calm clips")
    thresholds: dict[Hazard, Annotated[float, Field(ge=0.2, lt=1)]] = Field({}, description="Probabilities")
