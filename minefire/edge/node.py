"""The node's parts, and its state at each moment."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import minefire
from minefire.alarms.settings import AlarmSettings, Polygon
from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.core.settings import validated
from minefire.edge.cameras.masks import DrawnMasks
from minefire.edge.cameras.watch import SILENCE_SECONDS, Watch
from minefire.edge.events.journal import Journal
from minefire.edge.events.recordings import Recorder
from minefire.edge.metrics import Metrics
from minefire.edge.outputs.delivery import Delivery, output_names
from minefire.edge.settings import CameraSettings, NodeSettings
from minefire.edge.shadow import Shadow
from minefire.edge.status import CameraStatus, NodeStatus, Problem
from minefire.edge.updates.model import Model
from minefire.edge.updates.sources import open_source
from minefire.edge.updates.updater import Updater
from minefire.edge.workers import Stop, Workers
from minefire.runtime.locate import FOLLOWED_ALIAS

_MAX_THREADS = 4  # A small model gains nothing from more.
_SAVE_AGAIN_SECONDS = 5
_ALIVE_SECONDS = 60
_PRUNE_SECONDS = 3600


class Node:
    """Cameras, models, events and outputs. Only the main thread starts, reloads and ticks it."""

    def __init__(
        self, settings: NodeSettings, workers: Workers, other_warnings: Callable[[], list[Problem]]
    ) -> None:
        self.settings, state = settings, settings.state
        self._workers, self._other_warnings = workers, other_warnings
        self.journal = Journal(state / "events.db", settings.name, output_names(settings))
        self._delivery = Delivery(self.journal, workers)
        self.recorder = Recorder(state / "recordings", settings.recordings, self.journal)
        self.metrics = Metrics()
        self._masks, self._configuring = DrawnMasks(state / "masks.json"), threading.Lock()
        self._alive_file = state / "last-alive.txt"
        threads = min(max((os.cpu_count() or 1) // len(settings.cameras), 1), _MAX_THREADS)
        self._updater = Updater(
            settings.model,
            state / "models",
            settings.registry,
            settings.precision,
            threads,
            self._record_model,
        )
        self._shadow: Shadow | None = None
        self.watches = {name: self._new_watch(name, camera) for name, camera in settings.cameras.items()}
        self._started_at = self._saved_at = self.ticked_at = time.monotonic()
        self.status = self._current_status(self._started_at)

    @property
    def model(self) -> Model | None:
        return self._updater.active

    def start(self) -> None:
        self._boot()
        self._close_leftovers()
        self._record_start()
        self._started_at = time.monotonic()
        self._workers.start("updates", self._follow(self._updater))
        self._workers.start("recordings", self.recorder.run)
        self._workers.start("alive", self._save_last_alive)
        self._workers.start("pruning", self._prune)
        for name in self.watches:
            self._start_watch(name)
        self._delivery.configure(self.settings)
        self._restart_shadow(None)
        self.tick()

    def check_reload(self, settings: NodeSettings) -> None:
        """Raises MinefireError if `reload` could not take these settings whole."""
        for key in ("state", "precision"):
            if getattr(settings, key) != getattr(self.settings, key):
                raise MinefireError(f"a change of `{key}` needs a restart")
        if settings.model != self.settings.model and not FOLLOWED_ALIAS.fullmatch(settings.model):
            open_source(settings.model, None)()

    def reload(self, settings: NodeSettings) -> None:
        """Restarts only what has changed."""
        with self._configuring:
            old, self.settings = self.settings, settings
            self.journal.node, self.recorder.settings = settings.name, settings.recordings
            self._delivery.configure(settings)
            watches = self.watches
            self._reload_cameras(old)
        if (old.model, old.registry) != (settings.model, settings.registry):
            self._updater.follow(settings.model, settings.registry)
        if (old.shadow, old.registry, watches) != (settings.shadow, settings.registry, self.watches):
            self._restart_shadow(self._shadow)
        self.journal.add("settings_reloaded", "Settings reloaded", cameras=tuple(self.watches))

    def draw_masks(self, camera: str, masks: Sequence[Polygon], by: str | None = None) -> None:
        """Replaces a camera's drawn masks. Those in the node's file stay."""
        drawn = validated(AlarmSettings, {"masks": masks}, camera).masks
        with self._configuring:
            if camera not in self.watches:
                raise MinefireError("No such camera.")
            self._masks.save(camera, drawn)
            self.watches[camera].alarms.configure(self.settings.cameras[camera], drawn)
            self.journal.add("masks_changed", f"Drawn masks: {len(drawn)}", camera=camera, by=by, masks=drawn)

    def tick(self) -> None:
        """Everything that is judged by the clock, so that it is judged even when no frame comes."""
        self._updater.swap(during_alarm=bool(self._cameras_holding_update()))
        now = time.monotonic()
        self.status, self.ticked_at = self._current_status(now), now
        self._delivery.set_status(self.status)
        starting = [camera.name for camera in self.status.cameras if camera.state == "starting"]
        self.journal.record_problems("fault_started", self.status.faults, starting)
        self.journal.record_problems("warning_started", self.status.warnings)
        if now - self._saved_at > _SAVE_AGAIN_SECONDS:
            self._saved_at = now
            self.journal.save()

    def is_stuck(self) -> bool:
        return any(watch.is_stuck(time.monotonic()) for watch in self.watches.values())

    def close(self, is_clean: bool) -> None:
        self.journal.save()
        if is_clean:
            self._updater.close()
            if self._shadow:
                self._shadow.updater.close()

    def _boot(self) -> None:
        self._updater.boot()
        if not self._updater.active and not FOLLOWED_ALIAS.fullmatch(self.settings.model):
            self._updater.poll()
            self._updater.swap(during_alarm=False)
            if not self._updater.active:
                raise MinefireError(f"model: {self._updater.trouble}")

    def _follow(self, updater: Updater) -> Callable[[Stop], None]:
        return partial(updater.run, every=lambda: self.settings.update_seconds)

    def _new_watch(self, name: str, camera: CameraSettings) -> Watch:
        watch = Watch(name, camera, self._updater, self.journal, self.recorder, self.metrics)
        watch.alarms.configure(camera, self._masks.of(name))
        return watch

    def _start_watch(self, name: str) -> None:
        watch, phase = self.watches[name], list(self.watches).index(name) / len(self.watches)
        watch.restart_clocks()
        self._workers.start(f"read {name}", watch.stream.read)
        self._workers.start(f"watch {name}", partial(watch.run, phase=phase))

    def _reload_cameras(self, old: NodeSettings) -> None:
        """A change of masks, sensitivity or `clear_seconds` needs no new connection."""
        before, watches = self.watches, {}
        for name, camera in self.settings.cameras.items():
            if name in before and _connection(camera) == _connection(old.cameras[name]):
                watches[name] = before[name]
            else:
                watches[name] = self._new_watch(name, camera)
            if name in before:  # Its alarms and its mute carry on.
                watches[name].alarms, watches[name].settings = before[name].alarms, camera
                watches[name].alarms.configure(camera, self._masks.of(name))
        self.watches = watches
        for name, watch in before.items():
            if watch is not watches.get(name):
                self._workers.stop(0, f"read {name}", f"watch {name}")
            if name not in watches:
                watch.alarms.close()
        for name, watch in watches.items():
            if watch is not before.get(name):
                self._start_watch(name)

    def _restart_shadow(self, old: Shadow | None) -> None:
        settings, self._shadow = self.settings, None
        self._workers.stop(0, "shadow", "shadow updates")
        if not settings.shadow:
            return
        folder = settings.state / "shadow"
        updater = (
            old.updater if old else Updater(settings.shadow, folder, settings.registry, settings.precision)
        )
        updater.follow(settings.shadow, settings.registry)
        self._shadow = Shadow(updater, self._updater, list(self.watches.values()))
        self._workers.start("shadow", self._shadow.run)
        self._workers.start("shadow updates", self._follow(updater))

    def _close_leftovers(self) -> None:
        for record in self.journal.still_open("muted"):
            self.journal.end(record, "Mute lifted by a restart")
        for record in self.journal.still_open("alarm_started"):
            if record.event.camera not in self.watches:
                self.journal.end(record, "The alarm's camera is no longer in the node's settings")

    def _record_start(self) -> None:
        last_alive = None
        with suppress(OSError, ValueError):
            last_alive = datetime.fromisoformat(self._alive_file.read_text()).astimezone(UTC)
        message = f"Node started, minefire {minefire.__version__}"
        self.journal.add("node_started", message, cameras=tuple(self.watches), last_alive=last_alive)

    def _save_last_alive(self, stop: Stop) -> None:
        """A power cut leaves no `node_stopped`, so the next start says when the node was last up."""
        while not stop.is_set():
            with suppress(OSError):  # The journal reports a broken disk.
                write_atomically(self._alive_file, datetime.now(UTC).isoformat())
            stop.wait(_ALIVE_SECONDS)

    def _prune(self, stop: Stop) -> None:
        while not stop.wait(_PRUNE_SECONDS):
            self.journal.prune(self.settings.history_days)

    def _record_model(self, model: Model, why: str) -> None:
        self.journal.add("model_changed", f"Running {model.name} {why}", model=model.name)

    def _cameras_holding_update(self) -> list[str]:
        """An alarm that an operator has marked false must not keep out the model that cures it."""
        return [
            name
            for name, watch in self.watches.items()
            if any(not alarm.marked_false for alarm in watch.alarms.status())
        ]

    def _current_status(self, now: float) -> NodeStatus:
        faults = {name: watch.fault(now) for name, watch in self.watches.items()}
        cameras = [self._camera_status(watch, now, faults[name]) for name, watch in self.watches.items()]
        # Read after the cameras, so that an alarm which ends in between is not missed.
        ended, ended_count = self.journal.ended_unacknowledged()
        return NodeStatus(
            node=self.settings.name,
            version=minefire.__version__,
            heartbeat=int(now - self._started_at),
            model=self._updater.status(),
            shadow=self._shadow.status() if self._shadow else None,
            cameras=cameras,
            faults=[fault for fault in (self._model_fault(now), *faults.values()) if fault],
            warnings=self._warnings(now),
            undelivered=self.journal.undelivered(),
            ended_alarms=[record.alarm_status() for record in ended],
            ended_alarm_count=ended_count,
        )

    def _camera_status(self, watch: Watch, now: float, fault: Problem | None) -> CameraStatus:
        status, alarms = watch.status(now, fault), watch.alarms
        return status.model_copy(
            update={
                "mute": alarms.mute_status(),
                "masks": watch.settings.masks,
                "drawn_masks": alarms.drawn_masks,
            }
        )

    def _model_fault(self, now: float) -> Problem | None:
        trouble = self._updater.trouble
        if self._updater.active or not (trouble or now - self._started_at > SILENCE_SECONDS):
            return None
        return Problem(kind="no-model", message=f"No model: {trouble or 'the first one is on its way'}")

    def _update_warning(self) -> Problem | None:
        trouble = self._updater.trouble
        if (waiting := self._updater.status().waiting) and (cameras := self._cameras_holding_update()):
            trouble = f"{waiting} waits for the alarm on {', '.join(cameras)} to end, or to be marked false."
        return (
            Problem(kind="update", message=f"No update: {trouble}")
            if trouble and self._updater.active
            else None
        )

    def _verifier_warning(self, now: float) -> Problem | None:
        problems = (watch.alarms.verifier_problem(now) for watch in self.watches.values())
        if problem := next(filter(None, problems), None):
            message = f"Alarms are confirmed without the verifier, so false ones are likelier: {problem}"
            return Problem(kind="verifier", message=message)
        return None

    def _warnings(self, now: float) -> list[Problem]:
        parts = (self.journal, self.recorder, self._masks, self._delivery, self._shadow)
        by_kind = {warning.kind: warning for part in parts if part for warning in part.warnings()}
        others = [
            self._update_warning(),
            self._verifier_warning(now),
            *(watch.warning(now) for watch in self.watches.values()),
        ]
        return [*by_kind.values(), *self._other_warnings(), *filter(None, others)]


def _connection(camera: CameraSettings) -> dict[str, object]:
    return {key: value for key, value in camera if key not in AlarmSettings.model_fields}
