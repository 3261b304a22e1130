"""Runs a node as a process: its ports, its signals, the heartbeat, reloads and a clean stop."""

import fcntl
import logging
import os
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2

from minefire.core.allocator import return_freed_memory
from minefire.core.errors import MinefireError
from minefire.edge.listener import Listener
from minefire.edge.node import Node
from minefire.edge.outputs.modbus import Modbus
from minefire.edge.page.api import build_app
from minefire.edge.page.server import PageServer
from minefire.edge.settings import ModbusSettings, NodeSettings, PageSettings, load_settings
from minefire.edge.status import Problem
from minefire.edge.workers import Stop, Workers

_TICK_SECONDS = 0.2
_LAST_DELIVERY_SECONDS = 2
_STOP_SECONDS = 10
_TRIM_SECONDS = 20

log = logging.getLogger(__name__)


def run_node(file: Path) -> None:
    """Returns after SIGTERM or Ctrl-C. SIGHUP reads `file` again."""
    cv2.setNumThreads(1)  # The cameras already run side by side.
    signals: set[int] = set()  # Not an Event, whose lock a signal handler could wait on for ever
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda received, _: signals.add(received))
    settings = load_settings(file)
    with _locked(settings.state):
        _Service(file, settings).run(signals)


@contextmanager
def _locked(state: Path) -> Iterator[None]:
    """Locks the folder itself, which takes no write. A disk that is broken must not stop the node."""
    with ExitStack() as stack:
        try:
            state.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.callback(os.close, folder := os.open(state, os.O_RDONLY))
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MinefireError(f"{state}: another node is using it. Give each its own `state:`.") from None
        except OSError as error:
            log.error("%s: %s. The node runs without its disk.", state, error.strerror)
        yield


class _Service:
    def __init__(self, file: Path, settings: NodeSettings) -> None:
        self._file, self._workers = file, Workers()
        self._refusal: str | None = None  # Why the last reload changed nothing
        self._page = Listener("page", self._new_page, self._workers)
        self._modbus = Listener("modbus", self._new_modbus, self._workers)
        self._node = Node(settings, self._workers, self._warnings)

    def run(self, signals: set[int]) -> None:
        node, is_clean = self._node, False
        try:
            # A port in use must be found before the model starts, or it would count as the model's crash.
            self._page.bind(node.settings.page)
            self._modbus.bind(node.settings.modbus)
            node.start()
            self._page.serve()
            self._modbus.serve()
            self._workers.start("memory", _trim_memory)
            _notify_systemd("READY=1")
            while signals <= {signal.SIGHUP}:
                if signal.SIGHUP in signals:
                    signals.discard(signal.SIGHUP)
                    self._reload()
                self._workers.check()
                node.tick()
                if not node.is_stuck():
                    _notify_systemd("WATCHDOG=1")
                time.sleep(_TICK_SECONDS)
            _notify_systemd("STOPPING=1")
            is_clean = True
            self._report_stop()
        finally:
            self._workers.stop(_STOP_SECONDS)
            node.close(is_clean)

    def _reload(self) -> None:
        try:
            settings = load_settings(self._file)
            self._node.check_reload(settings)
            self._listen(settings)
        except (MinefireError, OSError) as error:
            self._listen(self._node.settings, must_start=False)
            self._refusal = f"Not reloaded, and still running as before: {error}"
            log.error("%s", self._refusal)
        else:
            self._refusal = None
            self._node.reload(settings)

    def _listen(self, settings: NodeSettings, must_start: bool = True) -> None:
        self._page.bind(settings.page, must_start)
        self._page.serve()
        self._modbus.bind(settings.modbus, must_start)
        self._modbus.serve()

    def _new_page(self, settings: PageSettings) -> PageServer:
        page = PageServer(build_app(self._node), settings)
        log.info("Status page: %s", page.url)
        return page

    def _new_modbus(self, settings: ModbusSettings) -> Modbus:
        return Modbus(settings, lambda: self._node.status)

    def _warnings(self) -> list[Problem]:
        refusal = [Problem(kind="settings", message=self._refusal)] if self._refusal else []
        return [*refusal, *self._page.warnings(), *self._modbus.warnings()]

    def _report_stop(self) -> None:
        journal = self._node.journal
        journal.add("node_stopped", "Node stopped: nothing is being watched")
        deadline = time.monotonic() + _LAST_DELIVERY_SECONDS
        while any(journal.undelivered().values()) and time.monotonic() < deadline:
            time.sleep(0.05)


def _trim_memory(stop: Stop) -> None:
    while not stop.wait(_TRIM_SECONDS):
        return_freed_memory()


def _notify_systemd(message: str) -> None:
    """See sd_notify(3). Does nothing outside systemd."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
        channel.setblocking(False)
        try:
            channel.sendto(message.encode(), f"\0{address[1:]}" if address.startswith("@") else address)
        except OSError as error:
            log.warning("systemd did not take %s: %s", message, error.strerror)
