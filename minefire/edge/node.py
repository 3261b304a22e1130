"""The node's parts, and its state at each moment."""

import os
import time
from functools import partial

import minefire
from minefire.core.errors import MinefireError
from minefire.edge.cameras.watch import SILENCE_SECONDS, Watch
from minefire.edge.events.journal import Journal
from minefire.edge.events.problems import record_problems
from minefire.edge.events.recordings import Recorder
from minefire.edge.metrics import Metrics
from minefire.edge.outputs.courier import Courier
from minefire.edge.outputs.mqtt import Mqtt
from minefire.edge.outputs.webhook import Webhook
from minefire.edge.settings import NodeSettings
from minefire.edge.shadow import Shadow
from minefire.edge.status import NodeStatus, Problem
from minefire.edge.updates.model import Model
from minefire.edge.updates.updater import Updater
from minefire.edge.workers import Workers
from minefire.runtime.locate import FOLLOWED_ALIAS

_MAX_THREADS = 4  # A small model gains nothing from more.
_SAVE_AGAIN_SECONDS = 5


class Node:
    def __init__(self, settings: NodeSettings) -> None:
        self.settings, state = settings, settings.state
        self._mqtt = Mqtt(settings.mqtt, settings.name) if settings.mqtt else None
        outputs = {"mqtt": self._mqtt, "webhook": settings.webhook and Webhook(settings.webhook)}
        senders = {name: output.send for name, output in outputs.items() if output}
        self.journal = Journal(state / "events.db", settings.name, senders)
        self._couriers = [Courier(name, send, self.journal) for name, send in senders.items()]
        self.recorder = Recorder(state / "recordings", settings.recordings, self.journal)
        self.metrics = Metrics()
        threads = min(max((os.cpu_count() or 1) // len(settings.cameras), 1), _MAX_THREADS)
        self._updater = Updater(
            settings.model,
            state / "models",
            settings.registry,
            settings.precision,
            threads,
            self._tell_of_model,
        )
        self.watches = {
            name: Watch(name, camera, self._updater, self.journal, self.recorder, self.metrics)
            for name, camera in settings.cameras.items()
        }
        self._shadow = None
        if settings.shadow:
            updater = Updater(settings.shadow, state / "shadow", settings.registry, settings.precision)
            self._shadow = Shadow(updater, self._updater, list(self.watches.values()))
        self._started_at = self._saved_at = self.ticked_at = time.monotonic()
        self.status = self._look(self._started_at)

    def start(self, workers: Workers) -> None:
        self._boot()
        self._close_leftovers()
        self._started_at = time.monotonic()
        workers.start("updates", partial(self._updater.run, every=self.settings.update_seconds))
        workers.start("recordings", self.recorder.run)
        for index, (name, watch) in enumerate(self.watches.items()):
            watch.restart_clocks()
            workers.start(f"read {name}", watch.stream.read)
            workers.start(f"watch {name}", partial(watch.run, phase=index / len(self.watches)))
        for courier in self._couriers:
            workers.start(courier.output, courier.run)
        if self._mqtt:
            self._mqtt.start()
        if self._shadow:
            workers.start("shadow", self._shadow.run)
            workers.start(
                "shadow updates", partial(self._shadow.updater.run, every=self.settings.update_seconds)
            )

    def tick(self) -> None:
        """Everything that is judged by the clock, so that it is judged even when no frame comes."""
        alarms = [alarm for watch in self.watches.values() for alarm in watch.alarms.status()]
        # An alarm that an operator has called false must not keep out the model that cures it.
        self._updater.swap(during_alarm=any(not alarm.marked_false for alarm in alarms))
        now = time.monotonic()
        self.status, self.ticked_at = self._look(now), now
        starting = [camera.name for camera in self.status.cameras if camera.state == "starting"]
        record_problems(self.journal, "fault_started", self.status.faults, starting)
        record_problems(self.journal, "warning_started", self.status.warnings)
        if now - self._saved_at > _SAVE_AGAIN_SECONDS:
            self._saved_at = now
            self.journal.save()
        if self._mqtt:
            self._mqtt.show(self.status)

    def is_stuck(self) -> bool:
        return any(watch.is_stuck(time.monotonic()) for watch in self.watches.values())

    def close(self, is_clean: bool) -> None:
        if self._mqtt:
            self._mqtt.close()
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

    def _close_leftovers(self) -> None:
        for record in self.journal.still_open("muted"):
            self.journal.end(record, "Mute lifted by a restart")
        for record in self.journal.still_open("alarm_started"):
            if record.event.camera not in self.watches:
                self.journal.end(record, "The alarm's camera is no longer in the node's settings")
        self.journal.add("node_started", f"Node started, minefire {minefire.__version__}")

    def _tell_of_model(self, model: Model, why: str) -> None:
        self.journal.add("model_changed", f"Running {model.name} {why}", model=model.name)

    def _look(self, now: float) -> NodeStatus:
        faults = {name: watch.fault(now) for name, watch in self.watches.items()}
        return NodeStatus(
            node=self.settings.name,
            version=minefire.__version__,
            heartbeat=int(now - self._started_at),
            model=self._updater.status(),
            shadow=self._shadow.status() if self._shadow else None,
            cameras=[watch.status(now, faults[name]) for name, watch in self.watches.items()],
            faults=[fault for fault in (self._lack_of_model(now), *faults.values()) if fault],
            warnings=self._warnings(now),
            undelivered=self.journal.undelivered(),
        )

    def _lack_of_model(self, now: float) -> Problem | None:
        trouble = self._updater.trouble
        if self._updater.active or not (trouble or now - self._started_at > SILENCE_SECONDS):
            return None
        return Problem(kind="no-model", message=f"No model: {trouble or 'the first one is on its way'}")

    def _warnings(self, now: float) -> list[Problem]:
        parts = [self.journal, self.recorder, *self._couriers, self._mqtt, self._shadow]
        warnings = {warning.kind: warning for part in parts if part for warning in part.warnings()}
        if self._updater.active and (trouble := self._updater.trouble):
            warnings["update"] = Problem(kind="update", message=f"No update: {trouble}")
        return [*warnings.values(), *filter(None, (watch.warning(now) for watch in self.watches.values()))]
