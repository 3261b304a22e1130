"""What the survey says about a camera. This is also its JSON."""

from pydantic import BaseModel, computed_field

from minefire.core.rates import poisson_upper_bound
from minefire.drill.search import Smallest
from minefire.edge.settings import Analysis
from minefire.survey.recordings import FalseAlarm, Recording

_HOURS_A_WEEK = 7 * 24


class DrillMap(BaseModel):
    """The smallest fire that is seen in each part of the view."""

    footage: str
    width: int
    height: int
    flame_clips: list[str]  # Empty if the flames were generated
    fire: list[Smallest]
    smoke: list[Smallest]


class Advice(BaseModel):
    """A change to consider. `paste` goes under the camera in the node's file."""

    title: str
    paste: str | None
    gain: str
    cost: str


class CameraSurvey(BaseModel):
    """One camera's results."""

    camera: str
    model: str
    settings: Analysis
    recordings: list[Recording]
    drill: DrillMap | None = None
    advice: list[Advice] = []

    @property
    def alarms(self) -> list[FalseAlarm]:
        return [alarm for recording in self.recordings for alarm in recording.false_alarms]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def hours_watched(self) -> float:
        return sum(recording.watched_s for recording in self.recordings) / 3600

    @computed_field  # type: ignore[prop-decorator]
    @property
    def false_alarms(self) -> int:
        return len(self.alarms)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def false_alarms_per_week(self) -> float | None:
        return self._per_week(self.false_alarms)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def false_alarms_per_week_bound(self) -> float | None:
        return self._per_week(poisson_upper_bound(self.false_alarms))

    def _per_week(self, count: float) -> float | None:
        return count * _HOURS_A_WEEK / self.hours_watched if self.hours_watched else None


def describe_sizes(places: list[Smallest]) -> str:
    """The typical place and the worst, as shares of the picture's long side."""
    sizes = sorted(place.size or 1 for place in places)
    typical, worst, blind = sizes[len(sizes) // 2], sizes[-1], sizes.count(1)
    if typical == 1:
        return (
            f"not seen at any size in {blind} of {len(sizes)} places"
            if len(sizes) > 1
            else "not seen at any size"
        )
    seen = f"seen from {100 * typical:g}% of the picture's width"
    if blind:
        return f"{seen} in most places, and not at all in {blind} of {len(sizes)}"
    return seen if typical == worst else f"{seen} in most places, and from {100 * worst:g}% in all"
