"""Watches one recording as a node would, and keeps a picture and a clip of each false alarm."""

from collections import deque
from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel

from minefire.alarms.history import Box
from minefire.alarms.monitor import AlarmMonitor
from minefire.core.detections import Detection
from minefire.core.drawing import draw_detections
from minefire.core.images import Pixels, write_jpeg
from minefire.edge.settings import Analysis
from minefire.runtime.detector import Detector
from minefire.runtime.recording import write_video
from minefire.runtime.replay import Span, replay
from minefire.video.reader import Skipped

MOST_CLIPS = 100  # For each recording. Further false alarms are only counted.
_SECONDS_BEFORE, _SECONDS_AFTER = 8, 2  # Enough for a replay of the clip to raise the alarm again


class FalseAlarm(BaseModel):
    """`box` is in fractions of the frame. `picture` and `clip` are in the camera's folder."""

    label: str
    start_s: float
    end_s: float
    reason: str
    box: Box
    picture: str | None = None
    clip: str | None = None


class Recording(BaseModel):
    """What came of one video. With an `error` none of it counts as watched."""

    video: str
    width: int = 0
    height: int = 0
    seconds: float = 0
    watched_s: float = 0
    false_alarms: list[FalseAlarm] = []
    faults: list[Span] = []
    skipped: list[Skipped] = []
    verifier_problem: str | None = None
    error: str | None = None


class _Collector:
    """Sees every analysed frame. An alarm that starts while another is on is not a new false alarm."""

    def __init__(self, folder: Path, prefix: str, fps: float, on_frame: Callable[[], None]) -> None:
        self.alarms: list[FalseAlarm] = []
        self.size = (0, 0)
        self._folder, self._prefix, self._on_frame = folder, prefix, on_frame
        self._recent: deque[tuple[float, Pixels]] = deque(
            maxlen=round(fps * (_SECONDS_BEFORE + _SECONDS_AFTER))
        )
        self._awaited: FalseAlarm | None = None  # Its clip is still being gathered.
        self._was_on = False

    def __call__(self, seconds: float, frame: Pixels, monitor: AlarmMonitor) -> None:
        self._on_frame()
        self._recent.append((seconds, frame))
        self.size = (frame.shape[1], frame.shape[0])
        if monitor.active and not self._was_on:
            self.write_clip()
            self._start(round(seconds, 3), frame, monitor)
        if monitor.active or self._was_on:
            self.alarms[-1].end_s = round(seconds, 3)
        self._was_on = bool(monitor.active)
        if self._awaited and seconds >= self._awaited.start_s + _SECONDS_AFTER:
            self.write_clip()

    def write_clip(self) -> None:
        if self._awaited and self._awaited.clip:
            write_video(self._folder / self._awaited.clip, self._recent, crf=18)
        self._awaited = None

    def _start(self, seconds: float, frame: Pixels, monitor: AlarmMonitor) -> None:
        first = monitor.active[0]
        x1, y1, x2, y2 = (round(edge / side, 4) for edge, side in zip(first.box, self.size * 2, strict=True))
        alarm = FalseAlarm(
            label=first.label, start_s=seconds, end_s=seconds, reason=first.reason, box=(x1, y1, x2, y2)
        )
        self.alarms.append(alarm)
        if len(self.alarms) <= MOST_CLIPS:
            stem = f"false-alarms/{self._prefix}-{seconds:.1f}s"
            alarm.picture, alarm.clip, self._awaited = f"{stem}.jpg", f"{stem}.mp4", alarm
            boxes = [Detection(each.label, each.score, each.box) for each in monitor.active]
            write_jpeg(self._folder / alarm.picture, draw_detections(frame, boxes))


def watch_recording(
    detector: Detector,
    video: Path,
    settings: Analysis,
    folder: Path,
    prefix: str,
    on_frame: Callable[[], None],
) -> Recording:
    """The names of the pictures and clips in `folder` begin with `prefix`."""
    collector = _Collector(folder, prefix, settings.fps, on_frame)
    result = replay(detector, video, settings, settings.fps, show_progress=False, observer=collector)
    collector.write_clip()
    return Recording(
        video=str(video),
        width=collector.size[0],
        height=collector.size[1],
        seconds=result.seconds,
        watched_s=result.watched_seconds,
        false_alarms=collector.alarms,
        faults=result.faults,
        skipped=result.skipped,
        verifier_problem=result.verifier_problem,
    )
