import json
import signal
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from minefire.edge.outputs.courier import Courier
from minefire.edge.outputs.webhook import Webhook
from minefire.edge.settings import WebhookSettings
from minefire.edge.workers import Workers
from support.node import running_node
from support.servers import http_server, mosquitto, wait_until


def test_the_webhook_retries_in_order_and_one_refused_event_holds_up_no_other(journal):
    received, statuses = [], [503, 200, 422, 200]

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            received.append(
                (event["message"], self.headers["Idempotency-Key"], self.headers["Authorization"])
            )
            self.send_response(statuses.pop(0))
            self.end_headers()

    ids = {message: journal.add("model_changed", message).event.id for message in "abc"}
    with http_server(Receiver) as url:
        courier = Courier("out", Webhook(WebhookSettings(url=f"{url}/hunter2", token="key")).send, journal)
        (workers := Workers()).start("out", courier.run)
        wait_until(lambda: journal.undelivered() == {"out": 1}, "the deliveries")
        workers.stop(60)
    assert received == [(message, ids[message], "Bearer key") for message in "aabc"]
    assert [warning.message for warning in courier.warnings()] == [
        "Events are waiting: the webhook answers with status 422."
    ]


@contextmanager
def control_room(broker):
    """A subscriber whose session outlasts the broker's restart. Yields each topic's payloads."""
    topics = {"availability": [], "events": [], "state": []}
    client, subscribed = Client(CallbackAPIVersion.VERSION2, "control-room", clean_session=False), []
    client.on_message = lambda _, __, message: topics[message.topic.split("/")[-1]].append(message.payload)
    client.on_connect = lambda *_: client.subscribe("minefire/test/#", qos=1)
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.reconnect_delay_set(1, 1)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    try:
        wait_until(lambda: subscribed, "the subscription")
        yield topics
    finally:
        client.disconnect()
        client.loop_stop()


@pytest.mark.slow
def test_no_event_is_lost_across_a_broker_outage_and_a_kill(tmp_path, bundle, fire_video):
    with (
        mosquitto(tmp_path / "broker") as broker,
        control_room(broker) as topics,
        running_node(tmp_path, model=bundle, cameras={"belt": fire_video}, mqtt=broker.url) as node,
    ):
        alarm = node.wait_for_event("alarm_started")
        node.wait_for(lambda: topics["state"] and json.loads(topics["state"][-1])["alarm"], "the summary")

        broker.stop(signal.SIGTERM)
        node.wait_for_event("warning_started", label="mqtt")
        node.post(f"/api/alarms/{alarm['id']}/acknowledge")
        node.mark(alarm["id"], "true")
        before = {event["id"] for event in node.events()}
        node.stop(signal.SIGKILL)
        node.start()
        assert node.status()["undelivered"]["mqtt"] >= 3
        assert node.status()["cameras"][0]["alarms"][0]["id"] == alarm["id"]

        broker.start()
        expected = [event["id"] for event in node.events()]

        def arrived():
            return list(dict.fromkeys(json.loads(payload)["id"] for payload in topics["events"]))

        node.wait_for(lambda: set(expected) <= set(arrived()), "every event")
        assert before < set(expected)
        assert arrived()[: len(expected)] == expected

        node.wait_for(lambda: topics["availability"][-1] == b"online", "the node to be online")
        node.stop(signal.SIGKILL)
        wait_until(lambda: topics["availability"][-1] == b"offline", "the last will")

        node.start()
        node.wait_for(lambda: topics["availability"][-1] == b"online", "the node to be back")
        assert node.stop(signal.SIGTERM) == 0
        wait_until(lambda: topics["availability"][-1] == b"offline", "the farewell")
