"""The `registry:` and `gate:` sections of params.yaml."""

from typing import Annotated

from pydantic import Field

from minefire.core.settings import Settings

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"

Share = Annotated[float, Field(ge=0, le=1)]


class RegistrySettings(Settings):
    """`registry:`, where versions are registered."""

    name: str = Field(pattern=NAME_PATTERN, description="The registered model that nodes follow")


class GateSettings(Settings):
    """`gate:`, what a version must reach to be promoted."""

    min_map50: Share = 0.25
    min_recall: Share = Field(0.1, description="For each class, at its shipped threshold")
    max_false_alarm_rate: Share = 0.5
    max_latency_ms: float = Field(100, gt=0)
    max_alarm_delay_s: float = Field(
        2, ge=0, description="How much later than the champion, on any fire clip"
    )
    approval: bool = Field(False, description="A person has to promote what passes")
