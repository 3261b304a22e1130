"""Runs a second model on the same frames and counts where it disagrees. It raises no alarm."""

import time
from collections import Counter
from collections.abc import Sequence

from minefire.alarms.monitor import AlarmMonitor
from minefire.edge.cameras.watch import Seen, Watch
from minefire.edge.status import Problem, ShadowStatus
from minefire.edge.updates.model import Model, ModelFailedError
from minefire.edge.updates.updater import Updater
from minefire.edge.workers import Stop

_IDLE_SECONDS = 0.02


class Tally:
    """An episode lasts while either model alarms on one camera and class, and counts once."""

    def __init__(self) -> None:
        self.frames = self.frames_that_differ = 0
        self.episodes: Counter[frozenset[str]] = Counter()
        self._open: dict[tuple[str, str], frozenset[str]] = {}

    def add_frame(self, seen_by_active: set[str], seen_by_shadow: set[str]) -> None:
        self.frames += 1
        self.frames_that_differ += seen_by_active != seen_by_shadow

    def add_alarms(self, camera: str, active: set[str], shadow: set[str]) -> None:
        earlier = {label: self._open.pop((name, label)) for name, label in list(self._open) if name == camera}
        for label in active | shadow:
            models = frozenset(name for name, on in (("active", active), ("shadow", shadow)) if label in on)
            if label in earlier:
                self.episodes[earlier[label]] -= 1
                models |= earlier[label]
            self.episodes[models] += 1
            self._open[camera, label] = models


class Shadow:
    """Has a thread of its own and takes only the newest frames, so the active model never waits for it."""

    def __init__(self, updater: Updater, active: Updater, watches: Sequence[Watch]) -> None:
        self.updater, self._active, self._watches = updater, active, watches
        self._pair: tuple[Model | None, Model | None] = (None, None)
        self._tally = Tally()
        self._monitors: dict[str, AlarmMonitor] = {}
        self._compared: dict[str, Seen] = {}
        self._failure: str | None = None

    def run(self, stop: Stop) -> None:
        while not stop.wait(_IDLE_SECONDS):
            self.updater.swap(during_alarm=False)
            active, shadow = self._active.active, self.updater.active
            if (active, shadow) != self._pair:
                self._pair, self._tally, self._monitors = (active, shadow), Tally(), {}
            if active and shadow and active.bundle_hash != shadow.bundle_hash:
                for watch in self._watches:
                    self._compare(watch, shadow)

    def _compare(self, watch: Watch, model: Model) -> None:
        frame = watch.latest
        if frame is None or frame is self._compared.get(watch.name):
            return
        self._compared[watch.name] = frame
        if watch.name not in self._monitors:
            self._monitors[watch.name] = model.configure(AlarmMonitor(watch.settings, {}))
        monitor = self._monitors[watch.name]
        monitor.configure(watch.alarms.settings)
        try:
            monitor.update(frame.seconds, frame.pixels)
        except ModelFailedError as error:
            self._failure = f"{model.name} failed: {error}"
            return
        self._failure = None
        self._tally.add_frame({box.label for box in frame.detections}, {box.label for box in monitor.visible})
        if not watch.alarms.expire_mute(time.monotonic()):
            alarming = {alarm.label for alarm in watch.alarms.status()}
            self._tally.add_alarms(watch.name, alarming, {alarm.label for alarm in monitor.active})

    def status(self) -> ShadowStatus:
        tally = self._tally
        return ShadowStatus(
            model=self.updater.status(),
            frames=tally.frames,
            frames_that_differ=tally.frames_that_differ,
            alarms_by_both=tally.episodes[frozenset({"active", "shadow"})],
            alarms_by_active_only=tally.episodes[frozenset({"active"})],
            alarms_by_shadow_only=tally.episodes[frozenset({"shadow"})],
        )

    def warnings(self) -> list[Problem]:
        trouble = self.updater.trouble or self._failure
        return [Problem(kind="shadow", message=f"Shadow model: {trouble}")] if trouble else []
