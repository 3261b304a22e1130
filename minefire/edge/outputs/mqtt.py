"""MQTT: the events, a retained summary, and a last will that tells of a dead node."""

import json
import ssl
import threading
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from minefire.core.errors import TransientError
from minefire.edge.events.event import Event
from minefire.edge.setting_types import reveal
from minefire.edge.settings import MqttSettings
from minefire.edge.status import NodeStatus, Problem

_KEEPALIVE_SECONDS = 10  # The broker sends the will after one and a half times this.
_CONFIRM_SECONDS = 5


class Mqtt:
    def __init__(self, settings: MqttSettings, node: str) -> None:
        self._url, self._topic = settings.url, f"{settings.topic.rstrip('/')}/{node}"
        self._connected = threading.Event()
        self._error: str | None = None
        self._summary: str | None = None
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id=f"minefire-{node}")
        client.username_pw_set(settings.username, reveal(settings.password))
        client.will_set(f"{self._topic}/availability", "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 5)
        client.on_connect = self._on_connect
        client.on_connect_fail = client.on_disconnect = self._on_loss
        address = urlsplit(settings.url)
        if is_tls := address.scheme == "mqtts":
            client.tls_set_context(ssl.create_default_context(cafile=settings.ca_file))
        client.connect_async(
            str(address.hostname), address.port or (8883 if is_tls else 1883), _KEEPALIVE_SECONDS
        )

    def start(self) -> None:
        self._client.loop_start()

    def send(self, event: Event) -> None:
        """Returns once the broker has confirmed the event."""
        if not self._connected.wait(_CONFIRM_SECONDS):
            raise TransientError(self._error or f"the broker at {self._url} does not answer")
        message = self._client.publish(f"{self._topic}/events", event.model_dump_json(), qos=1)
        try:
            message.wait_for_publish(_CONFIRM_SECONDS)
            is_confirmed = message.is_published()
        except (RuntimeError, ValueError):  # How paho reports a lost connection and a full queue
            is_confirmed = False
        if not is_confirmed:
            raise TransientError(f"the broker at {self._url} does not confirm them")

    def show(self, status: NodeStatus) -> None:
        """Publishes the summary whenever it changes."""
        cameras = {
            camera.name: {
                "state": camera.state,
                "alarms": [alarm.label for alarm in camera.alarms],
                "muted": camera.muted_seconds > 0,
            }
            for camera in status.cameras
        }
        flags = {"alarm": bool(status.alarms), "fault": not status.is_watching}
        summary = json.dumps({**flags, "model": status.model.name, "cameras": cameras})
        if summary != self._summary and self._connected.is_set():
            self._summary = summary
            self._client.publish(f"{self._topic}/state", summary, qos=1, retain=True)

    def warnings(self) -> list[Problem]:
        return [Problem(kind="mqtt", message=f"Events are waiting: {self._error}.")] if self._error else []

    def close(self) -> None:
        """A clean disconnection cancels the will, so the node says it itself."""
        self._client.publish(f"{self._topic}/availability", "offline", qos=1, retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def _on_connect(
        self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any
    ) -> None:
        if reason.is_failure:
            self._error = f"the broker at {self._url} refuses this node: {reason}"
            return
        client.publish(f"{self._topic}/availability", "online", qos=1, retain=True)
        self._error = self._summary = None
        self._connected.set()

    def _on_loss(self, *_: Any) -> None:
        self._connected.clear()
        self._error = self._error or f"no connection to the broker at {self._url}"
