"""MQTT: the events, a retained summary, and a last will that tells of a dead node."""

import json
import logging
import ssl
import sys
import threading
import time
import uuid
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from minefire.core.errors import MinefireError, TransientError
from minefire.edge.events.event import Event
from minefire.edge.setting_types import reveal
from minefire.edge.settings import MqttSettings
from minefire.edge.status import NodeStatus, Problem
from minefire.edge.workers import Stop

_KEEPALIVE_SECONDS = 10  # The broker sends the will after one and a half times this.
_CONFIRM_SECONDS = 5
_RECONNECT_SECONDS = 1
_STABLE_SECONDS = 10  # A connection that ends sooner may have been taken over by another client.

log = logging.getLogger(__name__)


class Mqtt:
    """Speaks MQTT 5, in which a broker says when it denies a message, or 3.1.1 if the broker cannot."""

    def __init__(self, settings: MqttSettings, node: str) -> None:
        self._settings, self._node = settings, node
        self._url, self._topic = settings.url, f"{settings.topic.rstrip('/')}/{node}"
        self._trust = (
            ssl.create_default_context(cafile=settings.ca_file) if "mqtts:" in self._url.lower() else None
        )
        self._instance = uuid.uuid4().hex[
            :8
        ]  # Tells this node's messages from those of another with its name
        self._protocol = MQTTProtocolVersion.MQTTv5
        self.has_duplicate_name = self._reconnect = False
        self._connected = threading.Event()
        self._connected_at = 0.0
        self._short_connections = 0
        self._error: str | None = None
        self._summary: str | None = None
        self._retained: dict[
            str, tuple[str, MQTTMessageInfo, float]
        ] = {}  # By topic: what was sent, and when
        self._denials: dict[int, ReasonCode] = {}  # By message id
        self._denied_topics: dict[str, ReasonCode] = {}
        self._client = self._new_client()

    def run(self, stop: Stop) -> None:
        """Keeps the connection and the retained topics.

        Each connection gets a new client, as the old one would send its stale messages again.
        """
        while not stop.is_set():
            self._reconnect = False
            self._client.loop_start()
            while not (stop.wait(0.05) or self._reconnect):
                self._retain("availability", "online")
                self._retain("state", self._summary)
            if stop.is_set():  # A clean disconnection cancels the will.
                self._publish_retained("availability", "offline")
            self._client.disconnect()
            self._client.loop_stop()
            self._connected.clear()
            self._client = self._new_client()
            stop.wait(_RECONNECT_SECONDS)

    def send(self, event: Event) -> None:
        """Returns once the broker has accepted the event."""
        if not self._connected.wait(_CONFIRM_SECONDS):
            raise TransientError(self._error or f"the broker at {self._url} does not answer")
        message = self._client.publish(f"{self._topic}/events", event.model_dump_json(), qos=1)
        if not _is_answered(message, _CONFIRM_SECONDS):
            raise TransientError(self._error or f"the broker at {self._url} does not confirm them")
        if (reason := self._denials.pop(message.mid, None)) is not None:
            kind = MinefireError if reason == "Payload format invalid" else TransientError
            raise kind(self._denial("events", reason))

    def set_status(self, status: NodeStatus) -> None:
        """Sets the summary, which is published whenever it changes."""
        unacknowledged = [alarm for alarm in (*status.alarms, *status.ended_alarms) if not alarm.acknowledged]
        cameras = {
            camera.name: {
                "state": camera.state,
                "alarms": [alarm.label for alarm in camera.alarms],
                "unacknowledged": [alarm.id for alarm in unacknowledged if alarm.camera == camera.name],
                "muted": camera.muted_seconds > 0,
            }
            for camera in status.cameras
        }
        flags = {
            "alarm": bool(status.alarms),
            "unacknowledged": bool(status.unacknowledged),
            "fault": not status.is_watching,
        }
        self._summary = json.dumps({**flags, "model": status.model.name, "cameras": cameras})

    def warnings(self) -> list[Problem]:
        warnings = [
            Problem(
                kind="mqtt", message=f"The node's {topic} is not published: {self._denial(topic, reason)}."
            )
            for topic, reason in tuple(self._denied_topics.items())
        ]
        if error := self._error:
            warnings = [Problem(kind="mqtt", message=f"Events are waiting: {error}.")]
        if self.has_duplicate_name:
            message = (
                f"Another node is also named {self._node}, and overwrites this one's MQTT state. "
                "Give each its own `name`, and reload both."
            )
            warnings.append(Problem(kind="duplicate-name", message=message))
        return warnings

    def _new_client(self) -> Client:
        # A broker drops a client when another connects with its id, so duplicates each take their own.
        client_id = f"minefire-{self._node}" + (f"-{self._instance}" if self.has_duplicate_name else "")
        client = Client(CallbackAPIVersion.VERSION2, client_id=client_id, protocol=self._protocol)
        client.username_pw_set(self._settings.username, reveal(self._settings.password))
        client.will_set(
            f"{self._topic}/availability",
            "offline",
            1,
            True,
            self._instance_properties(PacketTypes.WILLMESSAGE),
        )
        client.reconnect_delay_set(1, 5)
        client.on_connect, client.on_publish, client.on_message = (
            self._on_connect,
            self._on_answer,
            self._on_message,
        )
        client.on_connect_fail, client.on_disconnect = self._on_failure, self._on_loss
        if self._trust:
            client.tls_set_context(self._trust)
        address = urlsplit(self._url)
        port = address.port or (8883 if self._trust else 1883)
        client.connect_async(str(address.hostname), port, _KEEPALIVE_SECONDS)
        return client

    def _instance_properties(self, packet_type: int) -> Properties | None:
        if self._protocol != MQTTProtocolVersion.MQTTv5:
            return None
        properties = Properties(packet_type)
        properties.UserProperty = ("instance", self._instance)
        return properties

    def _retain(self, topic: str, payload: str | None) -> None:
        """Publishes `payload` if it is new, or was denied a while ago."""
        if payload is None or not self._connected.is_set():
            return
        if sent := self._retained.get(topic):
            sent_payload, message, sent_at = sent
            if not _is_answered(message, 0):
                return
            if (reason := self._denials.get(message.mid)) is None:
                self._denied_topics.pop(topic, None)
            else:
                self._denied_topics[topic] = reason
            if payload == sent_payload and (reason is None or time.monotonic() - sent_at < _CONFIRM_SECONDS):
                return
            self._denials.pop(message.mid, None)
        retained = self._retained  # A new connection replaces it, and so publishes again.
        retained[topic] = (payload, self._publish_retained(topic, payload), time.monotonic())

    def _publish_retained(self, topic: str, payload: str) -> MQTTMessageInfo:
        return self._client.publish(
            f"{self._topic}/{topic}", payload, 1, True, self._instance_properties(PacketTypes.PUBLISH)
        )

    def _denial(self, topic: str, reason: ReasonCode) -> str:
        return f"the broker at {self._url} denies {self._topic}/{topic} ({reason}). Check its access rules"

    def _on_connect(
        self, client: Client, _data: Any, _flags: Any, reason: ReasonCode, _properties: Any
    ) -> None:
        if reason == "Unsupported protocol version" and self._protocol == MQTTProtocolVersion.MQTTv5:
            log.warning("The broker at %s has no MQTT 5, so it cannot say if it denies an event.", self._url)
            self._protocol, self._reconnect = MQTTProtocolVersion.MQTTv311, True
        elif reason.is_failure:
            self._error = f"the broker at {self._url} refuses this node: {reason}"
        else:
            # Shows who connected meanwhile. Not always, as some brokers drop a client that may not subscribe.
            if self._short_connections in (1, 2):
                client.subscribe(f"{self._topic}/availability")
            self._error, self._retained, self._connected_at = None, {}, time.monotonic()
            self._connected.set()

    def _on_answer(
        self, _client: Client, _data: Any, message_id: int, reason: ReasonCode, _properties: Any
    ) -> None:
        if reason.is_failure:
            self._denials[message_id] = reason
        else:
            self._denials.pop(message_id, None)  # Ids are used again.

    def _on_message(self, _client: Client, _data: Any, message: MQTTMessage) -> None:
        sender = dict(getattr(message.properties, "UserProperty", ())).get("instance", self._instance)
        if sender != self._instance and not self.has_duplicate_name:
            self.has_duplicate_name = self._reconnect = True

    def _on_failure(self, *_: Any) -> None:
        cause = sys.exception()  # paho calls this while it handles the error, and does not pass it.
        if isinstance(cause, ssl.SSLCertVerificationError):
            self._error = (
                f"the certificate of {self._url} is not trusted: {cause.verify_message}. Set `ca_file`"
            )
        else:
            self._error = f"no connection to the broker at {self._url}"

    def _on_loss(self, *_: Any) -> None:
        was_connected = self._connected.is_set()
        self._connected.clear()
        if self._reconnect:  # The node's own doing
            return
        if was_connected:
            is_short = time.monotonic() - self._connected_at < _STABLE_SECONDS
            self._short_connections = self._short_connections + 1 if is_short else 0
            self._reconnect = True
        if was_connected and self._short_connections:
            self._error = (
                f"the broker at {self._url} soon drops the connection, as it does if another node is also "
                f"named {self._node}"
            )
        elif not self._error:
            self._on_failure()


def _is_answered(message: MQTTMessageInfo, seconds: float) -> bool:
    try:
        message.wait_for_publish(seconds)
        return message.is_published()
    except (RuntimeError, ValueError):  # How paho reports a lost connection and a full queue
        return False
