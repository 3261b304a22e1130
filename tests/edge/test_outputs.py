import json
import signal
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import BaseRequestHandler, ThreadingTCPServer

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from minefire.edge.events.journal import Journal
from minefire.edge.outputs import sender as sender_module
from minefire.edge.outputs.delivery import Delivery
from minefire.edge.outputs.sender import Sender
from minefire.edge.outputs.webhook import Webhook
from minefire.edge.settings import NodeSettings, WebhookSettings
from minefire.edge.workers import Workers
from support.cameras import self_signed
from support.node import running_node
from support.servers import free_port, http_server, mosquitto, wait_until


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
        sender = Sender("out", Webhook(WebhookSettings(url=f"{url}/hunter2", token="key")).send, journal)
        (workers := Workers()).start("out", sender.run)
        wait_until(lambda: journal.undelivered() == {"out": 1}, "the deliveries")
        workers.stop(60)
    assert received == [(message, ids[message], "Bearer key") for message in "aabc"]
    assert [warning.message for warning in sender.warnings()] == [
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
        of_alarm = {
            event["id"] for event in node.events() if alarm["id"] in (event["id"], event["refers_to"])
        }
        for ids in (of_alarm & set(expected), set(expected) - of_alarm):
            assert [id for id in arrived() if id in ids] == [id for id in expected if id in ids]

        node.wait_for(lambda: topics["availability"][-1] == b"online", "the node to be online")
        node.stop(signal.SIGKILL)
        wait_until(lambda: topics["availability"][-1] == b"offline", "the last will")

        node.start()
        node.wait_for(lambda: topics["availability"][-1] == b"online", "the node to be back")
        assert node.stop(signal.SIGTERM) == 0
        wait_until(lambda: topics["availability"][-1] == b"offline", "the farewell")


@contextmanager
def delivering(folder, **output):
    """A node's journal and outputs, without its cameras. Yields the journal and a warnings getter."""
    journal, workers = Journal(folder / "events.db", "test"), Workers()
    delivery = Delivery(journal, workers)
    delivery.configure(NodeSettings(name="test", model="unused", cameras={"a": 0}, state=folder, **output))
    try:
        yield journal, lambda: {warning.kind: warning.message for warning in delivery.warnings()}
        workers.check()
    finally:
        workers.stop(60)


def test_a_slow_webhook_is_a_warning_and_an_alarm_passes_its_backlog(tmp_path, monkeypatch):
    monkeypatch.setattr(sender_module, "LATE_SECONDS", 0.1)
    received, released = [], threading.Event()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
            released.wait()
            self.send_response(200)
            self.end_headers()

    with http_server(Receiver) as url, delivering(tmp_path, webhook=url) as (journal, warnings):
        for message in "abc":
            journal.add("model_changed", message)
        wait_until(lambda: received and "behind" in warnings().get("webhook", ""), "the warning")
        journal.add("alarm_started", "alarm")
        released.set()
        wait_until(lambda: journal.undelivered() == {"webhook": 0}, "the deliveries")
        assert not warnings()
    assert received == ["a", "alarm", "b", "c"]


@pytest.mark.slow
def test_what_the_brokers_rules_deny_is_not_delivered(tmp_path):
    with (
        mosquitto(tmp_path / "broker", acl="topic read #\n") as broker,
        control_room(broker) as topics,
        delivering(tmp_path, mqtt=broker.url) as (journal, warnings),
    ):
        alarm = journal.add("alarm_started", "alarm")
        wait_until(lambda: "denies minefire/test/availability" in warnings().get("mqtt", ""), "the warning")
        assert journal.undelivered() == {"mqtt": 1}
        (broker.folder / "acl").write_text("topic readwrite #\n")
        broker.process.send_signal(signal.SIGHUP)
        wait_until(lambda: topics["events"] and topics["availability"] and not warnings(), "the delivery")
        assert json.loads(topics["events"][0])["id"] == alarm.event.id


@pytest.mark.slow
def test_a_brokers_certificate_is_checked_and_the_topic_can_be_set(tmp_path):
    broker = mosquitto(tmp_path / "broker", acl="topic write mine/test/#\n")
    certificate, key = self_signed(broker.folder)
    with (broker.folder / "mosquitto.conf").open("a") as configuration:
        configuration.write(f"certfile {certificate}\nkeyfile {key}\n")
    mqtt = {"url": f"mqtts://127.0.0.1:{broker.port}", "topic": "mine"}
    with broker:
        with delivering(tmp_path, mqtt=mqtt) as (journal, warnings):
            journal.add("alarm_started", "alarm")
            wait_until(lambda: "certificate" in warnings().get("mqtt", ""), "the warning")
            assert journal.undelivered() == {"mqtt": 1}
        with delivering(tmp_path, mqtt=mqtt | {"ca_file": certificate}) as (journal, warnings):
            journal.add("alarm_started", "alarm")
            wait_until(lambda: journal.undelivered() == {"mqtt": 0}, "the delivery")


@pytest.mark.slow
def test_two_nodes_with_one_name_say_so_and_both_deliver(tmp_path):
    with (
        mosquitto(tmp_path / "broker") as broker,
        delivering(tmp_path / "a", mqtt=broker.url) as first,
        delivering(tmp_path / "b", mqtt=broker.url) as second,
    ):
        nodes = (first, second)
        wait_until(
            lambda: all(list(warnings()) == ["duplicate-name"] for _, warnings in nodes), "the warnings"
        )
        wait_until(lambda: broker.log.count(" as minefire-test-") == 2, "a connection for each")
        evictions = broker.log.count("already connected")
        for journal, _ in nodes:
            journal.add("alarm_started", "alarm")
        wait_until(
            lambda: all(journal.undelivered() == {"mqtt": 0} for journal, _ in nodes), "the deliveries"
        )
        assert broker.log.count("already connected") == evictions > 0


@pytest.mark.slow
def test_a_broker_without_mqtt_5_still_gets_the_events(tmp_path):
    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(4096):
                target.sendall(data)

    class OldBroker(BaseRequestHandler):
        """Refuses version 5 as the 3.1.1 standard says, and passes the rest to Mosquitto."""

        def handle(self):
            if b"MQTT\x05" in (connect := self.request.recv(4096)):
                self.request.sendall(b"\x20\x02\x00\x01")
                return
            with socket.create_connection(("127.0.0.1", broker.port)) as upstream:
                upstream.sendall(connect)
                threading.Thread(target=copy, args=(upstream, self.request), daemon=True).start()
                copy(self.request, upstream)

    with mosquitto(tmp_path / "broker") as broker, ThreadingTCPServer(("127.0.0.1", 0), OldBroker) as old:
        threading.Thread(target=old.serve_forever, daemon=True).start()
        url = f"mqtt://127.0.0.1:{old.server_address[1]}"
        with control_room(broker) as topics, delivering(tmp_path, mqtt=url) as (journal, warnings):
            journal.add("alarm_started", "alarm")
            wait_until(lambda: topics["events"] and not warnings(), "the delivery")
        old.shutdown()


@pytest.mark.slow
def test_each_place_has_its_alarm_which_stays_until_it_is_acknowledged(
    tmp_path, bundle, two_fires, calm_video
):
    cameras = {"belt": {"source": two_fires, "clear_seconds": 3600}}
    with (
        mosquitto(tmp_path / "broker") as broker,
        control_room(broker) as topics,
        running_node(tmp_path, model=bundle, cameras=cameras, mqtt=broker.url, modbus=free_port()) as node,
    ):

        def wait_for_outputs(is_active, unacknowledged):
            expected = [is_active, bool(unacknowledged)]
            node.wait_for(lambda: node.registers(4)[::3] == expected, f"registers 0 and 3 at {expected}")

            def published():
                state = json.loads(topics["state"][-1])
                return [state["alarm"], state["unacknowledged"], *state["cameras"]["belt"]["unacknowledged"]]

            node.wait_for(lambda: topics["state"] and published() == expected + unacknowledged, "the summary")

        node.wait_for(lambda: len(node.events("alarm_started")) == 2, "both alarms")
        first, second = (event["id"] for event in node.events("alarm_started"))
        node.post(f"/api/alarms/{first}/acknowledge")
        node.mark(first, "false")
        wait_for_outputs(True, [second])
        node.wait_for_clip(second)
        assert all(alarm["reason"] for alarm in node.status()["cameras"][0]["alarms"])

        node.reload(cameras={"belt": {"source": calm_video, "clear_seconds": 1}})
        node.post("/api/cameras/belt/mute", minutes=1)
        node.wait_for_event("settings_reloaded")
        wait_for_outputs(False, [second])
        node.stop(signal.SIGKILL)
        topics["state"].clear()
        node.start()
        wait_for_outputs(False, [second])
        assert [alarm["id"] for alarm in node.status()["ended_alarms"]] == [second]
        assert node.events("node_started")[-1]["last_alive"]
        node.post(f"/api/alarms/{second}/acknowledge")
        wait_for_outputs(False, [])
