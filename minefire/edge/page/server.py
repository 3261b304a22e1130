"""Serves a page from a thread."""

import asyncio
import ssl
import threading
import time
from typing import cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from minefire.core.errors import MinefireError
from minefire.edge.listener import listen
from minefire.edge.page.guard import Guard
from minefire.edge.settings import PageSettings
from minefire.edge.workers import Stop

MAX_CONNECTIONS = 200  # Leaves file descriptors for the cameras


class _Connection(H11Protocol):
    """At the limit, a new connection replaces the one idle longest, where Uvicorn would refuse it."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.heard_at = time.monotonic()
        if len(self.connections) >= MAX_CONNECTIONS:
            others = cast(set[_Connection], self.connections)
            idlest = min(others, key=lambda other: (other.is_answering, other.heard_at))
            others.discard(idlest)
            idlest.transport.abort()
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self.heard_at = time.monotonic()
        super().data_received(data)

    @property
    def is_answering(self) -> bool:
        return bool(self.cycle and not self.cycle.response_complete)


class PageServer:
    """Uvicorn on the page's port."""

    def __init__(self, app: ASGIApp, settings: PageSettings) -> None:
        """Takes the port and the certificate at once, so that a mistake stops the node from starting."""
        config = uvicorn.Config(
            Guard(app, settings),
            ssl_certfile=settings.certificate,
            ssl_keyfile=settings.key,
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            server_header=False,
            http=_Connection,
            timeout_graceful_shutdown=1,
        )
        try:
            config.load()
        except ssl.SSLError:
            raise MinefireError(f"{settings.certificate}: not a PEM certificate with its key") from None
        self._socket = listen(settings.host, settings.port, "page")
        address = (
            f"[{settings.host}]:{settings.port}"
            if ":" in settings.host
            else f"{settings.host}:{settings.port}"
        )
        self._server = uvicorn.Server(config)
        self.url = f"{'https' if settings.certificate else 'http'}://{address}"

    def run(self, stop: Stop) -> None:
        threading.Thread(target=self._end_on, args=(stop,), daemon=True).start()
        with self._socket:
            self._server.run([self._socket])

    def _end_on(self, stop: Stop) -> None:
        stop.wait()
        self._server.should_exit = True
