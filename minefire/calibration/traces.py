"""Runs clips through the alarm code and records the signs of every track, for fitting."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from minefire.alarms.confirmation import hazards_of
from minefire.alarms.monitor import AlarmMonitor
from minefire.alarms.settings import AlarmSettings
from minefire.alarms.tracks import SHORTEST_SECONDS, VERIFIER_FAINTEST
from minefire.core.confirmation import HAZARDS, SIGNS, Hazard
from minefire.core.detections import Detection
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels
from minefire.core.letterbox import resize_long_side
from minefire.data.clips import Clip, ClipKind
from minefire.data.demo import clips as demo
from minefire.runtime.detector import Detector
from minefire.runtime.replay import ANALYSIS_FPS, watch_frames
from minefire.synthetic.overlays import PLUME_ONSET_SECONDS, Frames, with_dust, with_plume
from minefire.video.reader import read_frames

SECONDS_AFTER_ONSET = 10.0  # An alarm that comes later than this is not worth fitting for.
_OVERLAY_LONG_SIDE = 480  # Painting takes time, and both networks see less than this.
_ROADWAY_SECONDS, _ROADWAY_SEEDS = 8, range(100, 108)
# Close looks have limits of their own. Fitted on too, their distant lamps would hold back large fires.
_WHOLE_FRAME = AlarmSettings(close_look=False)


@dataclass(frozen=True, eq=False)
class Trace:
    """One clip. Each table has a row for each track in each frame: the time, then its mean `SIGNS`."""

    name: str
    kind: ClipKind
    scene: str
    onset_s: float
    seconds: float
    is_generated: bool
    tables: dict[Hazard, NDArray[np.float64]]


def trace_clip(clip: Clip, detector: Detector, verifier: Detector | None) -> Trace:
    end = np.inf if clip.kind == "calm" else clip.onset_s + SECONDS_AFTER_ONSET
    seconds, tables = _record(watch_frames(detector, verifier, _until(end, clip), _WHOLE_FRAME))
    return Trace(clip.path.name, clip.kind, clip.scene, clip.onset_s, seconds, False, tables)


def trace_overlay(
    clip: Clip, overlay: Literal["plume", "dust"], detector: Detector, verifier: Detector | None
) -> Trace:
    """The start of a calm clip, with generated smoke or dust over it."""
    rng = np.random.default_rng(zlib.crc32(clip.path.name.encode()))
    start = _until(PLUME_ONSET_SECONDS + SECONDS_AFTER_ONSET, clip)
    frames = ((seconds, resize_long_side(frame, _OVERLAY_LONG_SIDE)) for seconds, frame in start)
    painted = (with_plume if overlay == "plume" else with_dust)(frames, rng)
    seconds, tables = _record(watch_frames(detector, verifier, painted, _WHOLE_FRAME))
    kind: ClipKind = "smoke" if overlay == "plume" else "calm"
    return Trace(
        f"{overlay} over {clip.path.name}", kind, clip.scene, PLUME_ONSET_SECONDS, seconds, True, tables
    )


def roadway_clips() -> list[tuple[demo.ClipKind, int]]:
    kinds: Sequence[demo.ClipKind] = ("fire", "smoke", *demo.LIGHT_KINDS)
    return [(kind, seed) for kind in kinds for seed in _ROADWAY_SEEDS]


def trace_roadway(kind: demo.ClipKind, seed: int, verifier: Detector | None) -> Trace:
    """A generated roadway, seen by a detector that boxes all that is drawn and takes every lamp for fire.

    Its score runs from faint to sure over the seeds. The fit then cannot trust the detector alone.
    """
    label = "smoke" if kind == "smoke" else "fire"
    threshold = 0.2
    score = threshold * (1 + (seed - _ROADWAY_SEEDS.start) / 2)

    def verify(frame: Pixels, _size: int | None) -> Future[list[Detection]]:
        answer = Future[list[Detection]]()
        answer.set_result(list(verifier(frame, VERIFIER_FAINTEST)) if verifier else [])
        return answer

    def watch() -> Iterator[tuple[float, Pixels, AlarmMonitor]]:
        monitor = AlarmMonitor(AlarmSettings(), {label: threshold}, verify=verify)
        for seconds, frame, drawn in demo.demo_clip(kind, _ROADWAY_SECONDS, ANALYSIS_FPS, seed):
            monitor.update(seconds, frame, [Detection(label, score, each.box) for each in drawn])
            yield seconds, frame, monitor

    seconds, tables = _record(watch())
    shown: ClipKind = kind if kind == "fire" or kind == "smoke" else "calm"
    return Trace(f"{kind} in roadway {seed}", shown, f"roadway {kind} {seed}", 0, seconds, True, tables)


def _until(end: float, clip: Clip) -> Frames:
    return takewhile(lambda frame: frame[0] <= end, read_frames(clip.path, ANALYSIS_FPS))


def _record(
    watched: Iterable[tuple[float, Pixels, AlarmMonitor]],
) -> tuple[float, dict[Hazard, NDArray[np.float64]]]:
    rows: dict[Hazard, list[tuple[float, ...]]] = {hazard: [] for hazard in HAZARDS}
    seconds = 0.0
    for seconds, _, monitor in watched:
        if monitor.verifier_problem:
            raise MinefireError(f"The verifier failed while fitting: {monitor.verifier_problem}")
        for track in monitor.tracks:
            if track.seen_seconds >= SHORTEST_SECONDS:
                for hazard in hazards_of(track.detection.label):
                    rows[hazard].append((seconds, *track.mean_signs(hazard)[0].values()))
    return seconds, {hazard: np.reshape(table, (-1, 1 + len(SIGNS))) for hazard, table in rows.items()}
