"""TLS in front of a server on loopback. Prefect's server has none of its own."""

import asyncio
import ssl
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from minefire.core.errors import MinefireError


class Certificate(NamedTuple):
    """A server's certificate: its files, and the context that they were loaded into."""

    chain: Path
    key: Path
    context: ssl.SSLContext


def load_certificate(certificate: Path, key: Path) -> Certificate:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise MinefireError(
            f"Cannot use {certificate} with the key in {key}: {error.strerror}. "
            "Give a PEM certificate and its key, with no passphrase."
        ) from None
    return Certificate(certificate, key, context)


@contextmanager
def forwarding(host: str, port: int, context: ssl.SSLContext, to_port: int) -> Iterator[None]:
    """Accepts TLS connections, and passes their bytes to and from a port on 127.0.0.1."""

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            server_reader, server_writer = await asyncio.open_connection("127.0.0.1", to_port)
            await asyncio.gather(_copy(reader, server_writer), _copy(server_reader, writer))

    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        server, loop = runner.run(asyncio.start_server(forward, host, port, ssl=context)), runner.get_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            server.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(1 << 16):
            writer.write(chunk)
            await writer.drain()
