"""Close looks: parts of a view that are analysed at the camera's own resolution, to see small fires."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from minefire.alarms.confirmation import judge
from minefire.alarms.hints import FlameMap, Hint, TileScan
from minefire.alarms.history import Box, History
from minefire.alarms.model import AlarmModel
from minefire.alarms.settings import AlarmSettings
from minefire.alarms.tracks import Track, Tracker, score_sign
from minefire.alarms.window import Window
from minefire.core.detections import Detection
from minefire.core.images import Pixels

CROP_SIZE, TILE_SIZE = 140, 320  # The networks' input, in pixels
SMALLEST_FRAME = 480  # A smaller picture holds little that the detector does not see in the whole frame.

_CONTEXT = 3.0  # A crop's side over its object's
_SMALLEST_CROP, _LARGEST_CROP = 0.04, 0.3  # Of the frame's long side
_CLOSER = 0.65  # A crop is replaced by one with less than this share of its side.
_LARGEST_OBJECT = 0.85  # Of its crop. A larger box is part of something that the whole frame shows better.
# The budget: two crops are on trial at once, the second only for a strong hint. Two more are kept after it.
_LEAST_PRIORITIES, _KEPT = (0.15, 0.5), 2
# A crop is given up if it shows nothing by then, or if it is not on course for an alarm by then.
_EMPTY_SECONDS, _UNPROMISING_SECONDS, _TRIAL_SECONDS = 0.5, 2.3, 6.0
_PROMISING, _WORTH_KEEPING = 0.35, 0.75  # Of the evidence for an alarm
_SEARCH_SECONDS, _HINT_SECONDS = 0.3, 2.0  # Between searches for hints, and how long a tile's boxes count
_HURRIED_SEARCH_SECONDS = 1.1
_REVISIT_SECONDS = 15.0  # A place has its full priority back after this long.
_FAINTEST_HINT = 0.25


def smallest_flame(long_side: int, close_look: bool) -> int:
    """In pixels of a frame with this long side. A rule of thumb from drills: a survey measures it."""
    if close_look and long_side >= SMALLEST_FRAME:
        return max(round(0.025 * long_side), 24)
    return round(0.1 * long_side)


class _Visit(NamedTuple):
    seconds: float
    window: Window
    strength: float


class Region:
    """One part of the view, with tracks of its own."""

    def __init__(self, window: Window, strength: float | None = None) -> None:
        """`strength` is that of its hint. A region that the camera's settings name has none."""
        self.window, self.strength, self.age = window, strength, 0.0
        self.tracker = Tracker(window.size)

    @property
    def tracks(self) -> list[Track]:
        """Copies, with their boxes in the frame."""
        return [
            replace(track, detection=self.window.to_frame(track.detection)) for track in self.tracker.seen
        ]

    def update(self, seconds: float, step: float, frame: Pixels, model: AlarmModel) -> None:
        self.age += step
        crop = self.window.cut(frame)
        self.tracker.history.add(crop)
        largest = np.inf if self.strength is None else _LARGEST_OBJECT * self.window.size
        candidates = [
            found
            for found in self.tracker.detect(seconds, crop, model)
            if _long_side(found.box) < largest and model.is_candidate(self.window.to_frame(found), frame)
        ]
        self.tracker.update(seconds, step, crop, candidates, model, haze=0)

    def closer(self, frame: Pixels) -> "Region":
        """A hint gives a flame's size only roughly. If the first look finds it small, the crop shrinks."""
        if self.age >= _EMPTY_SECONDS:
            return self
        flames = (track.detection.box for track in self.tracks if track.detection.label != "smoke")
        if box := next(flames, None):
            window = _crop_around(box, frame)
            if window.width < _CLOSER * self.window.width:
                return Region(window, self.strength)
        return self

    def is_worth_following(self, model: AlarmModel) -> bool:
        if not self.tracker.tracks:
            return self.age < _EMPTY_SECONDS
        if self.age < _UNPROMISING_SECONDS:
            return True
        verdicts = [judge(track, model.confirmation) for track in self.tracker.tracks]
        if self.age < _TRIAL_SECONDS:
            return any(verdict.projected >= _PROMISING for verdict in verdicts)
        return any(verdict.evidence >= _WORTH_KEEPING for verdict in verdicts)


class CloseLook:
    """Chooses a camera's regions. Its budget is counted in frames, so a replay gives the same alarms."""

    def __init__(self) -> None:
        self._named: dict[Box, Region] = {}
        self._chosen: list[Region] = []
        self._flames, self._scan = FlameMap(), TileScan()
        self._scan_hints: deque[tuple[float, Hint]] = deque()
        self._unsearched = 0.0  # Seconds
        self._visits: deque[_Visit] = deque()

    @property
    def regions(self) -> list[Region]:
        return [*self._named.values(), *self._chosen]

    def update(
        self,
        seconds: float,
        step: float,
        frame: Pixels,
        whole: Tracker,
        settings: AlarmSettings,
        model: AlarmModel,
        is_hurried: bool,
    ) -> None:
        """`whole` has just seen the frame. In a hurry, only one strong hint is followed at a time."""
        self._named = {
            box: self._named.get(box) or Region(Window.of_fractions(box, frame, TILE_SIZE))
            for box in settings.regions
        }
        for region in self._chosen:
            region.window = region.window.moved(whole.history.follow, frame)
        self._give_up(seconds, model)
        self._chosen = [region.closer(frame) for region in self._chosen]
        if settings.close_look and max(frame.shape[:2]) >= SMALLEST_FRAME:
            self._unsearched += step
            if self._unsearched >= (_HURRIED_SEARCH_SECONDS if is_hurried else _SEARCH_SECONDS):
                self._flames.update(self._unsearched, whole.history)
                self._scan_next_tile(seconds, frame, whole.history, model)
                self._unsearched = 0
            taken = sum(region.age < _TRIAL_SECONDS for region in self._chosen) + is_hurried
            if taken < len(_LEAST_PRIORITIES) and not (is_hurried and self._unsearched):
                hints = self._hints(frame, whole, model)
                self._open_next(seconds, frame, hints, _LEAST_PRIORITIES[taken], model)
        for region in self.regions:
            region.update(seconds, step, frame, model)

    def _give_up(self, seconds: float, model: AlarmModel) -> None:
        followed = [region for region in self._chosen if region.is_worth_following(model)]
        surplus = [region for region in followed if region.age >= _TRIAL_SECONDS][_KEPT:]
        for region in list(self._chosen):
            if region not in followed or region in surplus:
                self._chosen.remove(region)
                self._visits.append(_Visit(seconds, region.window, region.strength or 0))
        while self._visits and self._visits[0].seconds < seconds - _REVISIT_SECONDS:
            self._visits.popleft()

    def _scan_next_tile(self, seconds: float, frame: Pixels, history: History, model: AlarmModel) -> None:
        while self._scan_hints and self._scan_hints[0][0] < seconds - _HINT_SECONDS:
            self._scan_hints.popleft()
        if tile := self._scan.next_tile(history.newest):
            window = Window.of_fractions(tile, frame, TILE_SIZE)
            found = model.detect(window.cut(frame), TILE_SIZE)
            self._scan_hints += ((seconds, _hint(window.to_frame(each), model)) for each in found)

    def _hints(self, frame: Pixels, whole: Tracker, model: AlarmModel) -> Iterator[Hint]:
        """A box counts only where something is changing, so a still view costs nothing."""
        yield from self._flames.hints(frame.shape[1])
        boxes = [_hint(track.detection, model) for track in whole.seen]
        for hint in (*boxes, *(hint for _, hint in self._scan_hints)):
            if _is_small(hint.box, frame) and whole.history.is_changing(hint.box):
                yield hint

    def _open_next(
        self, seconds: float, frame: Pixels, hints: Iterator[Hint], least: float, model: AlarmModel
    ) -> None:
        free = [
            hint
            for hint in hints
            if not model.is_masked(hint.box, frame)
            and not any(region.window.frames(hint.box) for region in self._chosen)
        ]
        hint = max(free, key=lambda hint: self._priority(seconds, hint), default=None)
        if hint and self._priority(seconds, hint) >= least:
            self._chosen.append(Region(_crop_around(hint.box, frame), hint.strength))

    def _priority(self, seconds: float, hint: Hint) -> float:
        """A place that was just given up waits its turn, unless its hint has grown since."""
        return min(
            (
                hint.strength - visit.strength * (1 - (seconds - visit.seconds) / _REVISIT_SECONDS)
                for visit in self._visits
                if visit.window.frames(hint.box)
            ),
            default=hint.strength,
        )


def _hint(detection: Detection, model: AlarmModel) -> Hint:
    strength = score_sign(detection.score, model.thresholds[detection.label])
    return Hint(detection.box, _FAINTEST_HINT + strength * (1 - _FAINTEST_HINT))


def _crop_around(box: Box, frame: Pixels) -> Window:
    side = max(_CONTEXT * _long_side(box), _SMALLEST_CROP * max(frame.shape[:2]))
    return Window.around(box, side, frame, CROP_SIZE)


def _is_small(box: Box, frame: Pixels) -> bool:
    return _CONTEXT * _long_side(box) <= _LARGEST_CROP * max(frame.shape[:2])


def _long_side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])
