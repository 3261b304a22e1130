"""Runs a node as a process: its ports, its signals, the heartbeat and a clean stop."""

import logging
import signal
import time

import cv2
from filelock import FileLock, Timeout

from minefire.core.allocator import return_freed_memory
from minefire.core.errors import MinefireError
from minefire.edge import systemd
from minefire.edge.node import Node
from minefire.edge.outputs.modbus import Modbus
from minefire.edge.page.server import PageServer
from minefire.edge.settings import NodeSettings
from minefire.edge.workers import Stop, Workers

_TICK_SECONDS = 0.2
_LAST_DELIVERY_SECONDS = 2
_STOP_SECONDS = 10
_TRIM_SECONDS = 20

log = logging.getLogger(__name__)


def run_node(settings: NodeSettings) -> None:
    """Returns after SIGTERM or Ctrl-C."""
    cv2.setNumThreads(1)  # The cameras already run side by side.
    settings.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with FileLock(settings.state / "node.lock", timeout=0):
            _serve(Node(settings))
    except Timeout:
        raise MinefireError(
            f"{settings.state}: another node is using it. Give each its own `state:`."
        ) from None


def _serve(node: Node) -> None:
    signals: list[int] = []  # Not an Event, whose lock a signal handler could wait on for ever
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    page = PageServer(node)
    modbus = node.settings.modbus and Modbus(node.settings.modbus, lambda: node.status)
    workers = Workers()
    try:
        node.start(workers)
        workers.start("page", page.run)
        workers.start("memory", _trim_memory)
        if modbus:
            workers.start("modbus", modbus.run)
        log.info("Status page: %s", page.url)
        systemd.notify("READY=1")
        while not signals:
            workers.check()
            node.tick()
            if not node.is_stuck():
                systemd.notify("WATCHDOG=1")
            time.sleep(_TICK_SECONDS)
        systemd.notify("STOPPING=1")
        _say_goodbye(node)
    finally:
        workers.stop(_STOP_SECONDS)
        node.close(is_clean=bool(signals))


def _trim_memory(stop: Stop) -> None:
    while not stop.wait(_TRIM_SECONDS):
        return_freed_memory()


def _say_goodbye(node: Node) -> None:
    node.journal.add("node_stopped", "Node stopped: nothing is being watched")
    deadline = time.monotonic() + _LAST_DELIVERY_SECONDS
    while any(node.journal.undelivered().values()) and time.monotonic() < deadline:
        time.sleep(0.05)
