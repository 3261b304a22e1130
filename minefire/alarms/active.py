"""A camera's active alarms. Each is one class in one place."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from minefire.alarms.history import Box, area_of
from minefire.core.detections import Detection

# Boxes nearer than this share of the frame's long side are one place: a fire's flames come and go in parts.
NEAR = 0.1
# A fire is announced again once it has stayed twice as wide and high as was announced. Each step takes
# four times the area, so one that spreads over the whole view raises only a few alarms.
GROWTH, GROWTH_SECONDS = 4.0, 2.0
# A young fire's box is still settling. Until someone acknowledges it, its first seconds count as announced.
SETTLING_SECONDS = 5.0
# After a restart, an alarm stands until its camera has been watched for this long without a sign.
RESUME_SECONDS = 30.0
_REMEMBERED_BOXES = 32


@dataclass(frozen=True)
class Alarm:
    """A confirmed fire or smoke, with its latest box. `reason` is a sentence for the operator."""

    id: int
    label: str
    score: float
    box: Box
    reason: str
    acknowledged: bool = False


@dataclass(frozen=True)
class AlarmChange:
    """The start or the end of an alarm."""

    started: bool
    seconds: float
    alarm: Alarm


class Sighting(NamedTuple):
    """A detection that keeps an alarm on. One that has a `reason` is confirmed, and can also raise one."""

    detection: Detection
    reason: str | None


@dataclass(eq=False)
class _Place:
    alarm: Alarm
    boxes: deque[Box]  # Where it was last confirmed
    ends_at: float
    settles_at: float
    announced_area: float = 0
    area: float = 0
    grown_since: float | None = None
    confirmed: list[Sighting] = field(default_factory=list)  # In this frame

    def distance(self, box: Box) -> float:
        boxes = np.array(self.boxes)
        gaps = np.maximum(boxes[:, :2] - box[2:], box[:2] - boxes[:, 2:])
        return float(gaps.max(1).min())


class ActiveAlarms:
    """`watched` counts only the seconds in which the camera sees: a blind one cannot say a fire is out."""

    def __init__(self, clear_seconds: float) -> None:
        self.clear_seconds = clear_seconds
        self._places: list[_Place] = []
        self._ids = count(1)

    @property
    def alarms(self) -> list[Alarm]:
        return [place.alarm for place in self._places]

    def acknowledge(self, alarm_id: int) -> None:
        for place in self._places:
            if place.alarm.id == alarm_id and not place.alarm.acknowledged:
                place.alarm, place.settles_at = replace(place.alarm, acknowledged=True), 0
                place.announced_area = max(place.announced_area, place.area)

    def resume(self, label: str, box: Box, watched: float) -> int:
        place = self._add(Detection(label, 0.0, box), "It was on before the restart.", watched)
        place.ends_at, place.settles_at = watched + RESUME_SECONDS, 0
        return place.alarm.id

    def follow(self, moved: Callable[[Box], Box]) -> None:
        """Keeps the places on the scene when the camera turns."""
        for place in self._places:
            place.boxes = deque(map(moved, place.boxes), _REMEMBERED_BOXES)

    def end_all(self, seconds: float) -> list[AlarmChange]:
        return [self._end(place, seconds) for place in list(self._places)]

    def update(
        self, seconds: float, watched: float, sightings: Sequence[Sighting], long_side: int
    ) -> list[AlarmChange]:
        """`sightings` come strongest first."""
        changes, seen = [], set[_Place]()
        for sighting in sightings:
            label, score, box = sighting.detection
            alike = (place for place in self._places if place.alarm.label == label)
            place = min(alike, key=lambda place: place.distance(box), default=None)
            if place is None or place.distance(box) > NEAR * long_side:
                if not sighting.reason:
                    continue
                place = self._add(sighting.detection, sighting.reason, watched)
                changes.append(AlarmChange(True, seconds, place.alarm))
            if place not in seen:
                seen.add(place)
                place.alarm, place.confirmed = replace(place.alarm, score=score, box=box), []
            place.ends_at = max(place.ends_at, watched + self.clear_seconds)
            if sighting.reason:
                place.ends_at = watched + self.clear_seconds  # Even one that was resumed
                place.boxes.append(box)
                place.confirmed.append(sighting)
        for place in list(self._places):
            if place not in seen:
                if watched >= place.ends_at:
                    changes.append(self._end(place, seconds))
            elif place.confirmed and self._has_grown(place, watched):
                changes += self._announce_again(place, seconds, watched)
        return changes

    def _add(self, detection: Detection, reason: str, watched: float) -> _Place:
        place = _Place(
            Alarm(next(self._ids), *detection, reason),
            deque([detection.box], _REMEMBERED_BOXES),
            ends_at=watched + self.clear_seconds,
            settles_at=watched + SETTLING_SECONDS,
            announced_area=area_of(detection.box),
        )
        self._places.append(place)
        return place

    def _end(self, place: _Place, seconds: float) -> AlarmChange:
        self._places.remove(place)
        return AlarmChange(False, seconds, place.alarm)

    def _has_grown(self, place: _Place, watched: float) -> bool:
        place.area = area_of(_enclosing(place.confirmed))
        if watched < place.settles_at:
            place.announced_area = max(place.announced_area, place.area)
        if place.area <= GROWTH * place.announced_area:
            place.grown_since = None
            return False
        if place.grown_since is None:
            place.grown_since = watched
        return watched - place.grown_since >= GROWTH_SECONDS

    def _announce_again(self, place: _Place, seconds: float, watched: float) -> list[AlarmChange]:
        """The new alarm takes the old one's place."""
        label, times = place.alarm.label, place.area / max(place.announced_area, 1)
        reason = f"The {label} has grown to {times:.0f} times the area of the alarm before."
        ended = self._end(place, seconds)
        grown = self._add(Detection(label, place.alarm.score, _enclosing(place.confirmed)), reason, watched)
        grown.boxes = place.boxes
        return [ended, AlarmChange(True, seconds, grown.alarm)]


def _enclosing(sightings: Sequence[Sighting]) -> Box:
    x1, y1, x2, y2 = zip(*(sighting.detection.box for sighting in sightings), strict=True)
    return min(x1), min(y1), max(x2), max(y2)
