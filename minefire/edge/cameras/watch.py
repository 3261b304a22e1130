"""Analyses one camera at a steady rate, and says when it cannot."""

import time
from collections import deque
from typing import NamedTuple

from minefire.alarms.view import FAULT_ADVICE
from minefire.core.detections import Detection
from minefire.core.images import Pixels
from minefire.edge.cameras.alarms import CameraAlarms
from minefire.edge.cameras.stream import Frame, Stream
from minefire.edge.events.journal import Journal
from minefire.edge.events.recordings import Recorder
from minefire.edge.metrics import Metrics
from minefire.edge.settings import CameraSettings
from minefire.edge.status import CameraStatus, Problem
from minefire.edge.updates.model import ModelFailedError
from minefire.edge.updates.updater import Updater
from minefire.edge.workers import Stop

SILENCE_SECONDS = 8  # This long without a decision is a fault.
_RATE_WINDOW_SECONDS = 20
_FAILURES_TO_GIVE_UP = 3


class Seen(NamedTuple):
    seconds: float
    pixels: Pixels
    detections: list[Detection]


class Watch:
    def __init__(
        self,
        name: str,
        settings: CameraSettings,
        updater: Updater,
        journal: Journal,
        recorder: Recorder,
        metrics: Metrics,
    ) -> None:
        self.name, self.settings = name, settings
        self.stream = Stream(settings)
        self.alarms = CameraAlarms(name, settings, journal)
        self.latest: Seen | None = None
        self._updater, self._recorder, self._metrics = updater, recorder, metrics
        self._recent = recorder.recent_frames()
        self.restart_clocks()
        self._decisions: deque[float] = deque(maxlen=round(settings.fps * _RATE_WINDOW_SECONDS) + 1)
        self._is_slow = False
        self._failures = 0
        self._failure = "it does not answer"

    def restart_clocks(self) -> None:
        self._sound_since = self._frame_at = self._decided_at = self._looped_at = time.monotonic()

    def run(self, stop: Stop, phase: float = 0.0) -> None:
        """`phase`, from 0 to 1, keeps the cameras from all wanting the processor at once."""
        period = 1 / self.settings.fps
        due = time.monotonic() + phase * period
        while not stop.wait(max(due - time.monotonic(), 0)):
            self._looped_at, spent = time.monotonic(), time.thread_time()
            frame = self.stream.newest(timeout=0.5)
            self._metrics.decode_seconds.inc(time.thread_time() - spent)
            if frame:
                self._frame_at = time.monotonic()
                # One late turn is made up for; more are skipped.
                due += period * max((self._frame_at - due) // period - 1, 0)
                self._analyse(frame, due)
                due += period

    def _analyse(self, frame: Frame, seconds: float) -> None:
        """`seconds` is the turn's time, which unlike the frame's arrival has no jitter from the network."""
        model = self._updater.active
        if model is None:
            self.latest, self._decided_at = (
                Seen(seconds, frame.pixels, []),
                time.monotonic(),
            )  # The node has its own fault.
            return
        try:
            detections = model.detect(frame.pixels, self.alarms.min_score(model))
        except ModelFailedError as error:
            self.latest = Seen(seconds, frame.pixels, [])
            self._failure, self._failures = str(error), self._failures + 1
            if self._failures % _FAILURES_TO_GIVE_UP == 0:
                self._updater.report_failure(model, str(error))
            return
        started = self.alarms.update(seconds, frame.pixels, detections, model)
        self._decided_at = time.monotonic()
        self._decisions.append(self._decided_at)
        self._metrics.decision_seconds.observe(self._decided_at - frame.arrived)
        self.latest = Seen(seconds, frame.pixels, self.alarms.visible)
        self._failure, self._failures = "it does not answer", 0
        self._recent.add(seconds, frame.pixels)
        for record in started:
            self._metrics.alarms.labels(self.name, record.event.label).inc()
            self._recorder.record(record.event.id, seconds, frame.pixels, self._recent)

    def is_stuck(self, now: float) -> bool:
        """The thread has not come back from a library, which only a restart can mend."""
        return now - self._looped_at > SILENCE_SECONDS

    def fault(self, now: float) -> Problem | None:
        # Time spent in a slow detector is not the camera's silence.
        if now - max(self._frame_at, self._decided_at) > SILENCE_SECONDS and not self.is_stuck(now):
            kind, message = (
                "lost",
                f"No picture: {self.stream.error}. Check the camera, its cable and its address.",
            )
        elif now - self._decided_at > SILENCE_SECONDS and (self._failures or self.is_stuck(now)):
            kind, message = "stalled", f"The detector has stalled: {self._failure}."
        elif view := self.alarms.view_fault:
            kind, message = view, FAULT_ADVICE[view]
        else:
            return None
        return Problem(kind=kind, message=message, camera=self.name)

    def rate(self, now: float) -> float:
        """Frames analysed each second, lately."""
        recent = [at for at in tuple(self._decisions) if at > now - _RATE_WINDOW_SECONDS]
        return (len(recent) - 1) / max(now - recent[0], 1e-3) if recent else 0.0

    def warning(self, now: float) -> Problem | None:
        """Flicker cannot be judged from too few frames."""
        least = self.settings.fps * (0.7 if self._is_slow else 0.5)  # Two levels, so that it does not flap
        self._is_slow = now - self._sound_since > _RATE_WINDOW_SECONDS and self.rate(now) < least
        if not self._is_slow:
            return None
        message = (
            f"Analysed at under half of {self.settings.fps:g} fps: the camera is slow or the node overloaded."
        )
        return Problem(kind="slow", message=message, camera=self.name)

    def status(self, now: float, fault: Problem | None) -> CameraStatus:
        if fault or not self._decisions:
            self._sound_since = now
        return CameraStatus(
            name=self.name,
            state=fault.kind if fault else "watching" if self._decisions else "starting",
            fps=round(self.rate(now), 1),
            muted_seconds=self.alarms.expire_mute(now),
            alarms=self.alarms.status(),
        )
