"""Analyses one camera at a steady rate, and says when it cannot."""

import time
from collections import deque
from typing import NamedTuple

from minefire.alarms.view import FAULT_ADVICE
from minefire.core.detections import Detection
from minefire.core.images import Pixels
from minefire.edge.cameras.alarms import CameraAlarms
from minefire.edge.cameras.coverage import SILENCE_SECONDS, Coverage
from minefire.edge.cameras.hurry import Hurry
from minefire.edge.cameras.stream import MAX_KEY_FRAME_SECONDS, MAX_LAG_SECONDS, Frame, Stream
from minefire.edge.events.journal import Journal
from minefire.edge.events.recordings import Recorder
from minefire.edge.metrics import Metrics
from minefire.edge.settings import CameraSettings
from minefire.edge.status import CameraStatus, Problem
from minefire.edge.updates.model import ModelFailedError
from minefire.edge.updates.updater import Updater
from minefire.edge.workers import Stop

_RATE_WINDOW_SECONDS = 20
_FAILURES_TO_GIVE_UP = 3
_USUAL_KEY_FRAME_SECONDS = 4
_RECENT_SECONDS = 30  # A cause is remembered this long, so that one trouble does not give a run of events.
_FELL_BEHIND = f"The picture fell over {MAX_LAG_SECONDS:g} s behind, so the node reconnected."
_THIN_LINK = "Lower the camera's bit rate, or mend its link."


class Seen(NamedTuple):
    """The frame that was analysed last."""

    seconds: float
    pixels: Pixels
    detections: list[Detection]


class Watch:
    """One thread runs `stream.read`, one runs `run`, and the node's loop asks for the state."""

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
        self._is_slow, self._hurry = False, Hurry()
        self._fault: Problem | None = None
        self._failures = 0
        self._failure = "it does not answer"

    def restart_clocks(self) -> None:
        self._started_at = self._sound_since = self._frame_at = self._looped_at = time.monotonic()
        self._coverage, self._covered_at = Coverage(self._started_at), self._started_at

    def run(self, stop: Stop, phase: float = 0.0) -> None:
        """`phase`, from 0 to 1, keeps the cameras from all wanting the processor at once."""
        period = 1 / self.settings.fps
        due = time.monotonic() + phase * period
        while not stop.wait(max(due - time.monotonic(), 0)):
            self._looped_at, spent = time.monotonic(), time.thread_time()
            frame = self.stream.newest(timeout=0.5)
            self._metrics.decode_seconds.inc(time.thread_time() - spent)
            if frame:
                # One late turn is made up for; more are skipped.
                due += period * max((time.monotonic() - due) // period - 1, 0)
                self._analyse(frame, due)
                now, due = time.monotonic(), due + period
                if not self._failures and frame.lag + now - frame.arrived <= MAX_LAG_SECONDS:
                    self._coverage.add_frame(now)
                self._frame_at = now
                self._hurry.add_turn(now - max(self._looped_at, frame.arrived), period)

    def _analyse(self, frame: Frame, seconds: float) -> None:
        """`seconds` is the turn's time, which unlike the frame's arrival has no jitter from the network."""
        model = self._updater.active
        if model is None:  # The node has its own fault for that.
            self.latest = Seen(seconds, frame.pixels, [])
            return
        try:
            started = self.alarms.update(seconds, frame.pixels, model, self._hurry.is_on)
        except ModelFailedError as error:
            self.latest = Seen(seconds, frame.pixels, [])
            self._failure, self._failures = str(error), self._failures + 1
            if self._failures % _FAILURES_TO_GIVE_UP == 0:
                self._updater.report_failure(model, str(error))
            return
        self._decisions.append(time.monotonic())
        self._metrics.frames.labels(self.name).inc()
        self._metrics.decision_seconds.observe(self._decisions[-1] - frame.arrived)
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
        is_starting = self.latest is None and not self._fault
        if is_starting and self.stream.key_frame_wait(now) and now - self._started_at < MAX_KEY_FRAME_SECONDS:
            self._coverage = Coverage(now)  # It stays `starting`, which does not count as watched either.
        if self._coverage.is_enough(now):
            self._fault, self._covered_at = None, now
        elif not self._fault or self._coverage.is_at_limit(now):  # While it recovers, the cause stays.
            kind, message = self._cause(now)
            self._fault = Problem(kind=kind, message=message, camera=self.name)
        if not self._fault and (view := self.alarms.view_fault):
            return Problem(kind=view, message=FAULT_ADVICE[view], camera=self.name)
        return self._fault

    def _cause(self, now: float) -> tuple[str, str]:
        """The kind and the message for a camera whose coverage is not enough."""
        stream, kind, silence = self.stream, self._fault and self._fault.kind, now - self._frame_at
        if self.is_stuck(now) or (self._failures and silence < SILENCE_SECONDS):
            return "stalled", f"The detector has stalled: {self._failure}."
        if now - stream.fell_behind_at < _RECENT_SECONDS:
            return "too-slow", f"{_FELL_BEHIND} {_THIN_LINK}"
        if stream.key_frame_wait(now) > _USUAL_KEY_FRAME_SECONDS:
            return (
                "no-key-frame",
                "Connected, and waiting for a key frame. Have the camera send one every 2 s.",
            )
        if kind == "too-slow" and self._frame_at > self._covered_at:  # It is known to pause.
            is_silent = silence >= _RECENT_SECONDS
        else:
            is_silent = silence >= SILENCE_SECONDS or stream.is_down
        if not is_silent:
            return "too-slow", "Too few frames to confirm a fire: the camera is slow or the node overloaded."
        if now - stream.repeated_at < SILENCE_SECONDS:
            return "frozen", "The same pictures come again and again. Restart the camera or its relay."
        return "lost", f"No picture: {stream.error}. Check the camera, its cable and its address."

    def rate(self, now: float) -> float:
        """Frames analysed each second, lately."""
        recent = [at for at in tuple(self._decisions) if at > now - _RATE_WINDOW_SECONDS]
        return (len(recent) - 1) / max(now - recent[0], 1e-3) if recent else 0.0

    def warning(self, now: float) -> Problem | None:
        """Signs of trouble on a camera that can still alarm."""
        if now - self.stream.fell_behind_at < 2 * _RECENT_SECONDS:
            return Problem(kind="lag", message=f"{_FELL_BEHIND} {_THIN_LINK}", camera=self.name)
        least = self.settings.fps * (0.7 if self._is_slow else 0.5)  # Two levels, so that it does not flap
        self._is_slow = now - self._sound_since > _RATE_WINDOW_SECONDS and self.rate(now) < least
        if self._is_slow:
            rate = f"Analysed at under half of {self.settings.fps:g} fps"
            return Problem(
                kind="slow", message=f"{rate}: the camera is slow or the node overloaded.", camera=self.name
            )
        if self._hurry.is_usual and self.settings.close_look:
            message = "The node is short of time, so it looks for small fires less often."
            return Problem(kind="busy", message=message, camera=self.name)
        return None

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
