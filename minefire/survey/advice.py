"""Changes that might suit a camera, each tried on its false alarms and in the drill."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from minefire.alarms.history import Box, area_of
from minefire.alarms.settings import MAX_MASKS, Sensitivity
from minefire.drill.search import Smallest
from minefire.edge.settings import Analysis
from minefire.survey.jobs import Drill, Jobs, Recheck, Replay
from minefire.survey.recordings import FalseAlarm
from minefire.survey.results import Advice, CameraSurvey, describe_sizes

_FULL_HD = 1920
_GOOD_SIZE = 0.025  # A camera that sees such a flame everywhere needs nothing more.
_LARGEST_MASK, _MASK_MARGIN, _MOST_MASKS = 0.1, 0.15, 3  # Of the view's area, and of the box's side
_MOST_REPLAYS = 20
_LEVELS: tuple[Sensitivity, ...] = ("low", "normal", "high")
_NO_DRILL = "Not measured, as there was no drill."


class Adviser:
    """`drills` are the flame drills that the survey has run. There are none with `--no-drill`."""

    def __init__(self, survey: CameraSurvey, drills: Sequence[Drill], jobs: Jobs, folder: Path) -> None:
        self._survey, self._drills, self._jobs, self._folder = survey, drills, jobs, folder

    def advice(self) -> Iterator[Advice]:
        survey, level = self._survey, _LEVELS.index(self._survey.settings.sensitivity)
        if survey.alarms:
            yield from self._mask()
            if level > 0:
                yield self._lower(_LEVELS[level - 1])
        if survey.drill and any((place.size or 1) > _GOOD_SIZE for place in survey.drill.fire):
            if not survey.alarms and level < len(_LEVELS) - 1:
                yield self._higher(_LEVELS[level + 1])
            if max(survey.drill.width, survey.drill.height) < _FULL_HD:
                yield self._sharper()

    def _mask(self) -> Iterator[Advice]:
        own = self._survey.settings.masks
        boxes = _mask_boxes(self._survey.alarms)[: min(_MOST_MASKS, MAX_MASKS - len(own))]
        if not boxes:
            return
        masks = (*own, *(((x1, y1), (x2, y1), (x2, y2), (x1, y2)) for x1, y1, x2, y2 in boxes))
        settings = self._changed(masks=masks)
        places = [
            replace(drill, x=(x1 + x2) / 2, y=(y1 + y2) / 2)
            for drill, (x1, y1, x2, y2) in zip(self._drills, boxes, strict=False)
        ]
        yield Advice(
            title="Mask what raises the false alarms",
            paste=f"masks: {json.dumps(masks)}",
            gain=self._silenced(settings),
            cost=f"A fire that stays within {sum(map(area_of, boxes)):.2%} of the view raises no alarm. "
            + self._compared(
                places, [replace(drill, settings=settings) for drill in places], "A flame there"
            ),
        )

    def _lower(self, level: Sensitivity) -> Advice:
        settings = self._changed(sensitivity=level)
        return Advice(
            title="Lower the sensitivity",
            paste=f"sensitivity: {level}",
            gain=self._silenced(settings),
            cost=self._compared(self._drills, [replace(drill, settings=settings) for drill in self._drills]),
        )

    def _higher(self, level: Sensitivity) -> Advice:
        settings = self._changed(sensitivity=level)
        return Advice(
            title="Raise the sensitivity",
            paste=f"sensitivity: {level}",
            gain=self._compared(self._drills, [replace(drill, settings=settings) for drill in self._drills]),
            cost="False alarms become likelier. Run the survey again with it to count them.",
        )

    def _sharper(self) -> Advice:
        enlarged = [replace(drill, long_side=_FULL_HD) for drill in self._drills]
        return Advice(
            title="Use the camera's 1080p stream, if it has one",
            paste=None,
            gain=f"{self._compared(self._drills, enlarged)} This footage was enlarged to stand in for it.",
            cost="A node can watch fewer cameras.",
        )

    def _changed(self, **changes: object) -> Analysis:
        return self._survey.settings.model_copy(update=changes)

    def _silenced(self, settings: Analysis) -> str:
        clips = [self._folder / alarm.clip for alarm in self._survey.alarms if alarm.clip]
        clips = clips[:: -(-len(clips) // _MOST_REPLAYS)]
        before, after = (
            self._jobs.run("Trying advice", [Replay(clip, each) for clip in clips], Recheck)
            for each in (self._survey.settings, settings)
        )
        stay = [new.alarms for old, new in zip(before, after, strict=True) if old.alarms]
        if not stay:
            return "Not measured, as the false alarms do not come again when their clips are replayed."
        return f"It silences {stay.count(False)} of the {len(stay)} false alarms that were replayed."

    def _compared(self, before: Sequence[Drill], after: Sequence[Drill], what: str = "A flame") -> str:
        if not before:
            return _NO_DRILL
        old, new = (self._jobs.run("Trying advice", drills, Smallest) for drills in (before, after))
        if [place.size for place in old] == [place.size for place in new]:
            return f"{what} is {describe_sizes(new)}, as it is now."
        return f"{what} is then {describe_sizes(new)}. Now it is {describe_sizes(old)}."


def _mask_boxes(alarms: Sequence[FalseAlarm]) -> list[Box]:
    """Small boxes around the places that alarm, with the worst place first."""
    counts: dict[Box, int] = {}
    for x1, y1, x2, y2 in (alarm.box for alarm in alarms):
        across, down = _MASK_MARGIN * (x2 - x1), _MASK_MARGIN * (y2 - y1)
        box, count = (max(x1 - across, 0), max(y1 - down, 0), min(x2 + across, 1), min(y2 + down, 1)), 1
        for other in list(counts):
            joined = (
                min(box[0], other[0]),
                min(box[1], other[1]),
                max(box[2], other[2]),
                max(box[3], other[3]),
            )
            if area_of(joined) <= min(area_of(box) + area_of(other), _LARGEST_MASK):
                box, count = joined, count + counts.pop(other)
        if area_of(box) <= _LARGEST_MASK:
            counts[box] = count
    ranked = sorted(counts, key=lambda box: -counts[box])
    return [(round(x1, 3), round(y1, 3), round(x2, 3), round(y2, 3)) for x1, y1, x2, y2 in ranked]
