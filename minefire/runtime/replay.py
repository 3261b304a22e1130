"""Runs a node's alarm logic over a recording."""

from collections import deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import cv2

from minefire.alarms.monitor import AlarmMonitor
from minefire.alarms.settings import AlarmSettings
from minefire.core.drawing import draw_detections
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels
from minefire.core.progress import progress
from minefire.runtime.detector import Detector
from minefire.runtime.recording import write_video
from minefire.video.reader import Skipped, read_frames

ANALYSIS_FPS = 5.0
_DEFAULTS = AlarmSettings()
_RED, _AMBER, _GREY = (30, 30, 200), (0, 120, 200), (50, 50, 50)


@dataclass
class Span:
    label: str
    start_s: float
    end_s: float


@dataclass
class Replay:
    """An alarm or fault that is still on when the recording ends, ends with it."""

    seconds: float = 0
    alarms: list[Span] = field(default_factory=list)
    faults: list[Span] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def replay(
    detector: Detector,
    video: Path,
    settings: AlarmSettings = _DEFAULTS,
    fps: float = ANALYSIS_FPS,
    annotated: Path | None = None,
) -> Replay:
    """With `annotated`, also writes the analysed frames there, with their boxes and the alarm's state."""
    if annotated and annotated.exists() and video.exists() and annotated.samefile(video):
        raise MinefireError(f"{annotated}: is the recording itself. Give the annotated video another name.")
    monitor, result = AlarmMonitor(settings, detector.manifest.alarm_thresholds), Replay()

    def watch() -> Iterator[tuple[float, Pixels]]:
        alarms: dict[int, Span] = {}
        faults: dict[str, Span] = {}
        for seconds, frame in progress(read_frames(video, fps, result.skipped), video.name, unit=" frames"):
            monitor.update(seconds, frame, detector(frame, min_score=monitor.min_score))
            result.seconds = round(seconds, 3)
            _extend(
                result.alarms, alarms, {alarm.id: alarm.label for alarm in monitor.active}, result.seconds
            )
            _extend(
                result.faults, faults, {monitor.fault: monitor.fault} if monitor.fault else {}, result.seconds
            )
            yield seconds, frame

    if annotated:
        write_video(annotated, ((seconds, _annotate(frame, seconds, monitor)) for seconds, frame in watch()))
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
