"""Runs a node's alarm logic over a recording."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from minefire.alarms.history import Box
from minefire.alarms.monitor import AlarmMonitor
from minefire.alarms.settings import AlarmSettings
from minefire.core.drawing import draw_detections
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels
from minefire.core.progress import progress
from minefire.runtime.detector import Detector
from minefire.runtime.recording import write_video
from minefire.runtime.verifier import verify_in
from minefire.video.reader import Skipped, read_frames

ANALYSIS_FPS = 5.0
_FAINTEST_EVIDENCE = 0.4  # Less is not recorded, so a long calm recording takes no memory.
_DEFAULTS = AlarmSettings()
_RED, _AMBER, _GREY = (30, 30, 200), (0, 120, 200), (50, 50, 50)


@dataclass
class Span:
    """An alarm or a fault, in seconds of video."""

    label: str
    start_s: float
    end_s: float


class Cause(NamedTuple):
    """Why an alarm was raised, and where."""

    reason: str
    score: float
    box: Box


@dataclass
class Replay:
    """An alarm or fault that is still on when the recording ends, ends with it."""

    seconds: float = 0
    alarms: list[Span] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)  # One for each alarm
    faults: list[Span] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    verifier_problem: str | None = None
    evidence: list[tuple[float, float]] = field(default_factory=list)  # Seconds, and the monitor's then

    @property
    def watched_seconds(self) -> float:
        """A stretch that was unreadable, or showed nothing, is no evidence of quiet."""
        spans: list[Skipped | Span] = [*self.skipped, *self.faults]
        return max(self.seconds - sum(min(span.end_s, self.seconds) - span.start_s for span in spans), 0)

    def peak_evidence(self, start_s: float, end_s: float) -> float:
        return max((value for seconds, value in self.evidence if start_s <= seconds <= end_s), default=0)

    def as_json(self) -> dict[str, Any]:
        causes = [
            {"reason": each.reason, "box": [round(edge, 1) for edge in each.box]} for each in self.causes
        ]
        return {key: value for key, value in asdict(self).items() if key != "evidence"} | {"causes": causes}


def watch_frames(
    detector: Detector,
    verifier: Detector | None,
    frames: Iterable[tuple[float, Pixels]],
    settings: AlarmSettings = _DEFAULTS,
) -> Iterator[tuple[float, Pixels, AlarmMonitor]]:
    """Yields each frame with the monitor that has just seen it. No verifier's answer is late here."""
    manifest = detector.manifest
    with ThreadPoolExecutor(1) as worker:
        verify = verify_in(worker, verifier) if verifier else None
        monitor = AlarmMonitor(settings, manifest.alarm_thresholds, manifest.confirmation, verify, detector)
        for seconds, frame in frames:
            worker.submit(lambda: None).result()  # Waits for the answers about the frame before.
            monitor.update(seconds, frame)
            yield seconds, frame, monitor


def replay(
    detector: Detector,
    video: Path,
    settings: AlarmSettings = _DEFAULTS,
    fps: float = ANALYSIS_FPS,
    annotated: Path | None = None,
    show_progress: bool = True,
    observer: Callable[[float, Pixels, AlarmMonitor], None] | None = None,
) -> Replay:
    """With `annotated`, also writes the analysed frames there, with their boxes and the alarm's state."""
    if annotated and annotated.exists() and video.exists() and annotated.samefile(video):
        raise MinefireError(f"{annotated}: is the recording itself. Give the annotated video another name.")
    result = Replay()
    frames = progress(
        read_frames(video, fps, result.skipped), video.name, unit=" frames", disable=not show_progress
    )
    try:
        verifier = detector.verifier
    except MinefireError as error:  # A node goes on without it too.
        verifier, result.verifier_problem = None, str(error)

    def watch() -> Iterator[tuple[float, Pixels]]:
        alarms: dict[int, Span] = {}
        faults: dict[str, Span] = {}
        for seconds, frame, monitor in watch_frames(detector, verifier, frames, settings):
            result.seconds = now = round(seconds, 3)
            result.verifier_problem = monitor.verifier_problem or result.verifier_problem
            result.causes += [
                Cause(each.reason, each.score, each.box) for each in monitor.active if each.id not in alarms
            ]
            if monitor.evidence >= _FAINTEST_EVIDENCE:
                result.evidence.append((now, monitor.evidence))
            if observer:
                observer(seconds, frame, monitor)
            _extend(result.alarms, alarms, {alarm.id: alarm.label for alarm in monitor.active}, now)
            _extend(result.faults, faults, {monitor.fault: monitor.fault} if monitor.fault else {}, now)
            yield seconds, _annotate(frame, seconds, monitor) if annotated else frame

    if annotated:
        write_video(annotated, watch())
    else:
        deque(watch(), maxlen=0)
    return result


def _extend(spans: list[Span], ongoing: dict[Any, Span], labels: dict[Any, str], seconds: float) -> None:
    """Brings `spans`, and those of them that are `ongoing`, up to a moment at which `labels` are on."""
    for key, span in list(ongoing.items()):
        span.end_s = seconds
        if key not in labels:
            del ongoing[key]
    for key, label in labels.items():
        if key not in ongoing:
            ongoing[key] = Span(label, seconds, seconds)
            spans.append(ongoing[key])


def _annotate(frame: Pixels, seconds: float, monitor: AlarmMonitor) -> Pixels:
    states = sorted({f"{alarm.label.upper()} ALARM" for alarm in monitor.active})
    if monitor.fault:
        states.append(f"camera {monitor.fault}")
    colour = _RED if monitor.active else _AMBER if monitor.fault else _GREY
    bar = max(frame.shape[1] // 28, 16)
    drawn = cv2.copyMakeBorder(
        draw_detections(frame, monitor.visible), 0, bar, 0, 0, cv2.BORDER_CONSTANT, value=colour
    )
    text, place = f"{seconds:.1f} s   {', '.join(states) or 'no alarm'}", (bar // 3, len(drawn) - bar // 4)
    cv2.putText(drawn, text, place, cv2.FONT_HERSHEY_SIMPLEX, bar / 42, (255, 255, 255), 1, cv2.LINE_AA)
    return drawn.astype(frame.dtype, copy=False)
