"""The node's listening ports. An address that the machine does not have yet is tried until it has."""

import errno
import socket
from collections.abc import Callable
from functools import partial
from typing import Generic, Protocol, TypeVar

from minefire.core.errors import MinefireError, TransientError
from minefire.edge.status import Problem
from minefire.edge.workers import Stop, Workers

_RETRY_SECONDS = 2
_STOP_SECONDS = 5

Section = TypeVar("Section")


class Server(Protocol):
    """Has its port once it is made, and gives it up when `run` returns."""

    def run(self, stop: Stop) -> None: ...


def listen(host: str, port: int, section: str) -> socket.socket:
    """Raises TransientError if the address may come later, as when its link is down."""
    is_ipv6 = ":" in host
    address = f"[{host}]:{port}" if is_ipv6 else f"{host}:{port}"
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        cause = f"cannot listen on {address}: {str(error.strerror).partition(' (')[0]}."
        # A failed name look-up has a negative number.
        if error.errno == errno.EADDRNOTAVAIL or (error.errno or 0) < 0:
            raise TransientError(f"{cause} Check the network link, and `host` under `{section}:`.") from None
        raise MinefireError(f"{cause} Set another port under `{section}:`.") from None


class Listener(Generic[Section]):
    """Runs the server that one section of the node's file describes."""

    def __init__(self, name: str, make: Callable[[Section], Server], workers: Workers) -> None:
        self._name, self._make, self._workers = name, make, workers
        self._settings: Section | None = None
        self._error: str | None = None
        self._work: Callable[[Stop], None] | None = None

    def bind(self, settings: Section | None, must_start: bool = True) -> None:
        """Takes the port for `serve`. With `must_start`, a port in use raises MinefireError."""
        if settings == self._settings:
            return
        self._workers.stop(_STOP_SECONDS, self._name)
        self._settings = self._error = None
        if settings is None:
            return
        try:
            self._work = self._make(settings).run
        except MinefireError as error:
            if must_start and not isinstance(error, TransientError):
                raise
            self._error, self._work = str(error), partial(self._keep_trying, settings)
        self._settings = settings

    def serve(self) -> None:
        if self._work:
            self._workers.start(self._name, self._work)
            self._work = None

    def warnings(self) -> list[Problem]:
        error = self._error
        return [Problem(kind=self._name, message=f"{self._name.capitalize()}: {error}")] if error else []

    def _keep_trying(self, settings: Section, stop: Stop) -> None:
        while not stop.wait(_RETRY_SECONDS):
            try:
                server = self._make(settings)
            except MinefireError:
                continue
            self._error = None
            server.run(stop)
