"""Each alarm's snapshot and clip, under a disk cap. Written away from the threads that watch."""

import contextlib
import queue
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.core.images import Pixels, encode_jpeg
from minefire.core.letterbox import resize_long_side
from minefire.edge.events.event import ClipState, ListedRecord, Query, Record
from minefire.edge.events.journal import Journal
from minefire.edge.settings import RecordingSettings
from minefire.edge.status import Problem
from minefire.edge.workers import Stop
from minefire.runtime.recording import write_video

CLIP_SIZE = 640
_CLIP_QUALITY = 85
_RETRY_SECONDS = 10
_MAX_HELD_UP = 16
_SHARE_FOR_NEWEST = 0.5  # Of the cap, so that there is time to look at an alarm and mark it


class RecentFrames:
    """A camera's last seconds as small JPEGs, so that memory stays flat."""

    def __init__(self, seconds: Callable[[], float]) -> None:
        self._seconds = seconds
        self.frames: tuple[tuple[float, bytes], ...] = ()  # Replaced whole, so any thread may read it

    def add(self, seconds: float, frame: Pixels) -> None:
        small = resize_long_side(frame, min(CLIP_SIZE, max(frame.shape[:2])))
        kept = [entry for entry in self.frames if entry[0] >= seconds - self._seconds()]
        self.frames = (*kept, (seconds, encode_jpeg(small, _CLIP_QUALITY)))


def _decoded(frames: dict[float, bytes]) -> Iterator[tuple[float, Pixels]]:
    for seconds, jpeg in frames.items():
        yield seconds, np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), np.uint8)


@dataclass
class _Job:
    event_id: str
    due: float
    snapshot: bytes | None
    recent: RecentFrames
    frames: dict[float, bytes]


class Recorder:
    """Writes the recordings from its own thread."""

    def __init__(self, folder: Path, settings: RecordingSettings, journal: Journal) -> None:
        self._folder, self.settings, self._journal = folder, settings, journal
        self._new: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        self._error: str | None = None
        self._recording: set[str] = set()
        with contextlib.suppress(OSError):  # The first write reports a broken disk.
            for leftover in folder.glob(".partial-*"):
                leftover.unlink()

    def snapshot(self, event_id: str) -> Path:
        return self._folder / f"{event_id}.jpg"

    def clip(self, event_id: str) -> Path:
        return self._folder / f"{event_id}.mp4"

    def listed(self, record: Record) -> ListedRecord:
        if not record.is_alarm:
            return ListedRecord(**dict(record), has_snapshot=False, has_clip=False)
        event_id = record.event.id
        is_recording = event_id in self._recording  # Read first: a clip is saved before it leaves the set.
        has_snapshot = has_clip = False
        with contextlib.suppress(OSError):
            has_snapshot, has_clip = self.snapshot(event_id).exists(), self.clip(event_id).exists()
        clip: ClipState = "saved" if has_clip else "recording" if is_recording else "lost"
        return ListedRecord(**dict(record), has_snapshot=has_snapshot, has_clip=has_clip, clip=clip)

    def recent_frames(self) -> RecentFrames:
        return RecentFrames(lambda: max(self.settings.seconds_before, self.settings.seconds_after))

    def record(self, event_id: str, seconds: float, frame: Pixels, recent: RecentFrames) -> None:
        self._recording.add(event_id)
        before = {at: jpeg for at, jpeg in recent.frames if at >= seconds - self.settings.seconds_before}
        self._new.put(
            _Job(event_id, seconds + self.settings.seconds_after, encode_jpeg(frame), recent, before)
        )

    def warnings(self) -> list[Problem]:
        message = f"Snapshots and clips cannot be saved: {self._error}. Check the disk of {self._folder}."
        return [Problem(kind="recordings", message=message)] if self._error else []

    def run(self, stop: Stop) -> None:
        """Jobs that a full disk holds up are tried again, and a stop cuts the clips short."""
        jobs: list[_Job] = []
        retry_at, stopping = 0.0, False
        while not stopping:
            stopping = stop.wait(0.2)
            while not self._new.empty():
                jobs.append(self._new.get())
            for job in jobs:
                since = max(job.frames, default=0)
                job.frames |= {at: jpeg for at, jpeg in job.recent.frames if since < at <= job.due}
            if not jobs or (time.monotonic() < retry_at and not stopping):
                continue
            try:
                self._write(jobs, stopping)
                self._error = None
            except (OSError, MinefireError) as error:
                self._error = getattr(error, "strerror", None) or str(error)
                self._recording.difference_update(job.event_id for job in jobs[:-_MAX_HELD_UP])
                jobs, retry_at = jobs[-_MAX_HELD_UP:], time.monotonic() + _RETRY_SECONDS

    def _write(self, jobs: list[_Job], cut_short: bool) -> None:
        for job in jobs:
            if job.snapshot:
                write_atomically(self.snapshot(job.event_id), job.snapshot)
                job.snapshot = None
        for job in list(jobs):
            if cut_short or time.monotonic() > job.due:
                write_video(self.clip(job.event_id), _decoded(job.frames))
                jobs.remove(job)
                self._recording.discard(job.event_id)
                self._keep_under_cap()

    def _keep_under_cap(self) -> None:
        """The newest stay. Of the rest the oldest go first, and marked ones last: they await collection."""
        cap, sizes = self.settings.max_megabytes * 1e6, Counter[str]()
        for file in [*self._folder.glob("*.jpg"), *self._folder.glob("*.mp4")]:
            sizes[file.stem] += file.stat().st_size
        excess = sizes.total() - cap
        if excess <= 0:
            return
        alarms = self._journal.records(Query(ids=tuple(sizes)))
        orphans = sizes.keys() - {record.event.id for record in alarms}
        newest = 0
        while alarms and (not newest or newest + sizes[alarms[-1].event.id] <= cap * _SHARE_FOR_NEWEST):
            newest += sizes[alarms.pop().event.id]
        alarms.sort(key=lambda record: (record.is_open, record.verdict is not None))
        for event_id in [*orphans, *(record.event.id for record in alarms)]:
            for file in (self.clip(event_id), self.snapshot(event_id)):
                if excess > 0 and event_id not in self._recording and file.exists():
                    excess -= file.stat().st_size
                    file.unlink()
