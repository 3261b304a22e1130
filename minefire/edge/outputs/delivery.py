"""The outputs that receive events, and the threads that serve them."""

from minefire.edge.events.journal import Journal
from minefire.edge.outputs.mqtt import Mqtt
from minefire.edge.outputs.sender import Sender
from minefire.edge.outputs.webhook import Webhook
from minefire.edge.settings import NodeSettings
from minefire.edge.status import NodeStatus, Problem
from minefire.edge.workers import Workers

_DISCONNECT_SECONDS = 2


def output_names(settings: NodeSettings) -> list[str]:
    return [name for name, section in (("mqtt", settings.mqtt), ("webhook", settings.webhook)) if section]


class Delivery:
    """MQTT and the webhook. One whose settings change keeps the events that wait for it."""

    def __init__(self, journal: Journal, workers: Workers) -> None:
        self._journal, self._workers = journal, workers
        self._settings: NodeSettings | None = None
        self._mqtt: Mqtt | None = None
        self._senders: dict[str, Sender] = {}

    def configure(self, settings: NodeSettings) -> None:
        old, self._settings = self._settings, settings
        self._journal.set_outputs(output_names(settings))
        has_duplicate_name = self._mqtt and self._mqtt.has_duplicate_name
        if not old or has_duplicate_name or (old.mqtt, old.name) != (settings.mqtt, settings.name):
            # The old connection's "offline" must come before the new one's "online".
            self._workers.stop(_DISCONNECT_SECONDS, "mqtt connection")
            self._mqtt = Mqtt(settings.mqtt, settings.name) if settings.mqtt else None
            self._replace("mqtt", self._mqtt)
            if self._mqtt:
                self._workers.start("mqtt connection", self._mqtt.run)
        if not old or old.webhook != settings.webhook:
            self._replace("webhook", Webhook(settings.webhook) if settings.webhook else None)

    def set_status(self, status: NodeStatus) -> None:
        if self._mqtt:
            self._mqtt.set_status(status)

    def warnings(self) -> list[Problem]:
        parts = [*self._senders.values(), self._mqtt]
        return [warning for part in parts if part for warning in part.warnings()]

    def _replace(self, name: str, output: Mqtt | Webhook | None) -> None:
        self._workers.stop(0, name)
        self._senders.pop(name, None)
        if output:
            self._senders[name] = Sender(name, output.send, self._journal)
            self._workers.start(name, self._senders[name].run)
