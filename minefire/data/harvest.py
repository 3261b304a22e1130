"""Picks the frames of a recording that are worth labelling (section 3.2 of the PPL-YOLO-FC paper).

Frames are sampled once a second. Those that differ from the one before, in pixels and in histogram,
make up events. Each event gives its few most different frames that are neither blurred nor blinded.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from minefire.core.detections import Detection, Detections
from minefire.core.files import sha256_file
from minefire.core.images import Pixels, encode_jpeg
from minefire.core.progress import progress
from minefire.data.frame_store import FrameStore
from minefire.video.reader import read_frames

Grey = NDArray[np.uint8]
Detect = Callable[[Pixels], Detections]

SAMPLES_PER_SECOND = 1
MIN_SPACING_S = 1.5
MAX_PER_EVENT = 5
EVENT_GAP_S = 5  # This much stillness ends an event.
MAX_EVENT_S = 300  # So does this much activity, which also bounds the frames held in memory.

_WORKING_WIDTH = 320
_CHANGED_LEVELS, _MIN_CHANGED_SHARE = 20, 0.002
_MIN_HISTOGRAM_DISTANCE = 0.01
_MIN_SHARPNESS = 0.004  # The variance of the Laplacian over that of the image, so that dim is not blurred
_NOISE_DETAIL = 4.0  # What rounding and compression add to that variance in any frame
_MIN_ENTROPY_BITS = 3.0


@dataclass(frozen=True, eq=False)
class _Frame:
    seconds: float
    grey: Grey
    jpeg: bytes
    detections: list[Detection] | None
    flaw: str | None

    @property
    def score(self) -> float:
        return max((detection.score for detection in self.detections or ()), default=0.0)


def harvest(video: Path, store: FrameStore, detect: Detect | None, fire_free: bool) -> Counter[str]:
    """Adds frames to `store` and counts what became of the candidates. Labels already there are left alone.

    Detections become drafts. In `fire_free` footage they mark the frames that fool the model: those come
    first, then glare and dust, and all are stored as negatives.
    """
    tally: Counter[str] = Counter()
    prefix = f"{video.stem[:60]}-{sha256_file(video)[:8]}"
    for event in _events(video, detect):
        if not fire_free:
            tally.update(frame.flaw for frame in event if frame.flaw)
        chosen = _choose(event if fire_free else [frame for frame in event if not frame.flaw], fire_free)
        tally["events"] += bool(chosen)
        scene = f"{prefix}-{event[0].seconds:06.0f}s"
        for frame in chosen:
            name = f"{prefix}-{frame.seconds:08.1f}s"
            tally["frames"] += 1
            tally["with detections"] += bool(frame.detections)
            if not store.is_confirmed(name) and (fire_free or not store.has_draft(name)):
                labels, fooled = ([], bool(frame.detections)) if fire_free else (frame.detections, False)
                store.add(name, frame.jpeg, scene, labels, confirmed=fire_free, false_alarm=fooled)
    return tally


def _events(video: Path, detect: Detect | None) -> Iterator[list[_Frame]]:
    event: list[_Frame] = []
    before: Grey | None = None
    resume = 0.0
    for seconds, pixels in progress(read_frames(video, SAMPLES_PER_SECOND), video.name, unit="s"):
        if event and (seconds - event[-1].seconds > EVENT_GAP_S or seconds - event[0].seconds >= MAX_EVENT_S):
            yield event
            event, resume = [], event[-1].seconds + MIN_SPACING_S
        grey = _working_copy(pixels, before)
        detections = list(detect(pixels)) if detect else None
        # Comparing with the last candidate, not the last sample, lets slow smoke add up.
        if seconds >= resume and (before is None or detections or _is_salient(before, grey)):
            event.append(_Frame(seconds, grey, encode_jpeg(pixels, 95), detections, find_flaw(grey)))
            before = grey
    if event:
        yield event


def _working_copy(pixels: Pixels, like: Grey | None) -> Grey:
    height = max(round(pixels.shape[0] * _WORKING_WIDTH / pixels.shape[1]), 1) if like is None else len(like)
    small = cv2.resize(pixels, (_WORKING_WIDTH, height), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8)


def _histogram(grey: Grey) -> NDArray[np.float64]:
    return np.asarray(np.bincount(grey.ravel(), minlength=256) / grey.size, np.float64)


def _changed_share(first: Grey, second: Grey) -> float:
    return float((cv2.absdiff(first, second) > _CHANGED_LEVELS).mean())


def _is_salient(before: Grey, now: Grey) -> bool:
    hellinger = np.sqrt(max(1 - np.sqrt(_histogram(before) * _histogram(now)).sum(), 0))
    return _changed_share(before, now) >= _MIN_CHANGED_SHARE and hellinger >= _MIN_HISTOGRAM_DISTANCE


def find_flaw(grey: Grey) -> str | None:
    shares = _histogram(grey)
    entropy = -(shares[shares > 0] * np.log2(shares[shares > 0])).sum()
    # A flame in an unlit roadway has little entropy too, and is just what we are after.
    is_light_in_the_dark = np.median(grey) < 64 and grey.max() > 128
    if entropy < _MIN_ENTROPY_BITS and not is_light_in_the_dark:
        return "badly exposed"
    detail = cv2.Laplacian(grey, cv2.CV_32F).var() - _NOISE_DETAIL
    return "blurred" if detail < _MIN_SHARPNESS * grey.var() else None


def _choose(frames: list[_Frame], fire_free: bool) -> list[_Frame]:
    chosen: list[_Frame] = []
    novelty = dict.fromkeys(frames, 1.0)  # How much each frame differs from the nearest one chosen

    def worth(frame: _Frame) -> tuple[float, ...]:
        if fire_free:
            return frame.score, bool(frame.flaw), novelty[frame]
        return novelty[frame], frame.score

    while novelty and len(chosen) < MAX_PER_EVENT:
        best = max(novelty, key=worth)
        chosen.append(best)
        novelty = {
            frame: min(value, changed)
            for frame, value in novelty.items()
            if abs(frame.seconds - best.seconds) >= MIN_SPACING_S
            and (changed := _changed_share(frame.grey, best.grey)) >= _MIN_CHANGED_SHARE
        }
    return sorted(chosen, key=lambda frame: frame.seconds)
