"""The survey's work, in a process for each core. Each result is saved, so that a stopped survey goes on."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import cv2
from pydantic import BaseModel, ValidationError

from minefire.core.bundle import bundle_hash
from minefire.core.code_version import code_hash
from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.core.progress import progress
from minefire.drill.fires import Fire
from minefire.drill.search import SIZES, Smallest, read_background, smallest_seen
from minefire.edge.settings import Analysis
from minefire.runtime.detector import Detector
from minefire.runtime.replay import replay
from minefire.survey.recordings import Recording, watch_recording

Result = TypeVar("Result", bound=BaseModel)
Result_co = TypeVar("Result_co", bound=BaseModel, covariant=True)

_worker: dict[str, Any] = {}  # In each process of the pool: its detector, and the shared count of frames
_background = lru_cache(maxsize=1)(read_background)


class Job(Protocol[Result_co]):
    """Its `repr` and its video decide its result."""

    @property
    def video(self) -> Path: ...

    def run(self, detector: Detector, key: str) -> Result_co: ...


@dataclass(frozen=True)
class Watch:
    """One recording. Its false alarms are saved in `folder`."""

    video: Path
    settings: Analysis
    folder: Path

    def run(self, detector: Detector, key: str) -> Recording:
        try:
            return watch_recording(detector, self.video, self.settings, self.folder, key[:8], _count_frame)
        except MinefireError as error:
            return Recording(video=str(self.video), error=str(error))


@dataclass(frozen=True)
class Drill:
    """One place of a view. With `long_side`, the footage is first enlarged to that."""

    video: Path
    settings: Analysis
    fire: Fire
    x: float
    y: float
    long_side: int | None = None
    sizes: Sequence[float] = ()  # In place of the usual ones

    def run(self, detector: Detector, key: str) -> Smallest:
        background = _background(self.video, self.settings.fps, self.long_side)
        settings, sizes = self.settings, self.sizes or SIZES[self.fire.hazard]
        return smallest_seen(self.fire, self.x, self.y, detector, background, settings, settings.fps, sizes)


class Recheck(BaseModel):
    """Whether a false alarm's clip alarms."""

    alarms: bool


@dataclass(frozen=True)
class Replay:
    """A false alarm's clip, under these settings."""

    video: Path
    settings: Analysis

    def run(self, detector: Detector, key: str) -> Recheck:
        result = replay(detector, self.video, self.settings, self.settings.fps, show_progress=False)
        return Recheck(alarms=bool(result.alarms))


class Jobs:
    """Runs jobs with one bundle, and keeps their results in `saved`."""

    def __init__(self, bundle: Path, saved: Path) -> None:
        self._saved, self._identity = saved, f"{bundle_hash(bundle)} {code_hash('survey.jobs')}"
        context = get_context("spawn")  # A forked engine has lost its threads.
        self._frames = context.Value("q")
        self._pool = ProcessPoolExecutor(
            len(os.sched_getaffinity(0)), context, _start, (bundle, self._frames)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)

    def run(self, label: str, jobs: Sequence[Job[Result]], kind: type[Result]) -> list[Result]:
        files = [self._file(job) for job in jobs]
        results: dict[Path, Result] = {}
        for file in files:
            with suppress(FileNotFoundError, ValidationError):
                results[file] = kind.model_validate_json(file.read_bytes())
        todo = {file: job for file, job in zip(files, jobs, strict=True) if file not in results}
        futures = {file: self._pool.submit(_run, job, file) for file, job in todo.items()}
        self._frames.value, pending = 0, set(futures.values())
        with progress(
            None, label, total=len(jobs), initial=len(jobs) - len(todo), miniters=0, smoothing=0
        ) as bar:
            while pending:
                done, pending = wait(pending, timeout=0.5)
                bar.set_postfix_str(
                    f"{self._frames.value:,} frames" * bool(self._frames.value), refresh=False
                )
                bar.update(len(done))
        try:
            results |= {file: future.result() for file, future in futures.items()}
        except BrokenProcessPool:
            raise MinefireError("A process of the survey died. Run the command again to go on.") from None
        return [results[file] for file in files]

    def _file(self, job: Job[BaseModel]) -> Path:
        state = job.video.stat() if job.video.exists() else None
        inputs = f"{self._identity} {job!r} {state and (state.st_size, state.st_mtime_ns)}"
        return self._saved / f"{hashlib.sha256(os.fsencode(inputs)).hexdigest()[:24]}.json"


def _start(bundle: Path, frames: Any) -> None:
    cv2.setNumThreads(1)
    _worker.update(detector=Detector.load(bundle, threads=1), frames=frames)


def _count_frame() -> None:
    with _worker["frames"].get_lock():
        _worker["frames"].value += 1


def _run(job: Job[Result], file: Path) -> Result:
    result = job.run(_worker["detector"], file.stem)
    if not getattr(result, "error", None):  # The cause may be mended by the next run.
        write_atomically(file, result.model_dump_json())
    return result
