"""Reads one node's HTTP API."""

import os
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import httpx
from pydantic import ValidationError

from minefire.core.errors import MinefireError, TransientError
from minefire.core.formats import refuse_newer_format
from minefire.edge.events.event import ListedRecord
from minefire.edge.status import FORMAT_VERSION, NodeStatus, Report
from minefire.fleet.settings import NodeAddress

MAX_REPLY_BYTES = 64 << 20
_MAX_REPLY_SECONDS = 300
_EVERY_ALARM = 100_000

Reply = TypeVar("Reply", bound=Report)


class _Versioned(Report):
    format_version: int


class _Listing(_Versioned):
    records: list[ListedRecord]


class NodeClient:
    """The requests that a workspace makes of a node."""

    def __init__(self, http: httpx.Client, address: NodeAddress) -> None:
        self._http, self._address = http, address

    def status(self) -> NodeStatus:
        return self._parse("api/status", NodeStatus)

    def alarms(self) -> list[ListedRecord]:
        """Oldest first."""
        return self._parse(f"api/alarms?limit={_EVERY_ALARM}", _Listing).records[::-1]

    def snapshot(self, event_id: str) -> bytes:
        return self._get(f"api/alarms/{event_id}/snapshot.jpg")

    def clip(self, event_id: str) -> bytes:
        return self._get(f"api/alarms/{event_id}/clip.mp4")

    def _parse(self, path: str, model: type[Reply]) -> Reply:
        content = self._get(path)
        try:
            refuse_newer_format(
                _Versioned.model_validate_json(content).format_version, FORMAT_VERSION, self._address.url
            )
            return model.model_validate_json(content)
        except ValidationError:
            raise MinefireError(f"{self._address.url} does not answer as a minefire node does.") from None

    def _get(self, path: str) -> bytes:
        url, content, deadline = self._address.url, bytearray(), time.monotonic() + _MAX_REPLY_SECONDS
        try:
            with self._http.stream("GET", f"{url}/{path}") as reply:
                if reply.status_code == httpx.codes.UNAUTHORIZED:
                    raise MinefireError(
                        f"{url} refuses the login. Put its password in {self._address.password_variable}."
                    )
                if not reply.is_success:
                    raise MinefireError(f"{url}/{path} answers with status {reply.status_code}.")
                for chunk in reply.iter_raw():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES or time.monotonic() > deadline:
                        raise MinefireError(
                            f"{url}/{path}: over the limit of {MAX_REPLY_BYTES:,} bytes "
                            f"or {_MAX_REPLY_SECONDS} s."
                        )
        except httpx.HTTPError as error:
            raise TransientError(f"{url} does not answer: {error}") from None
        return bytes(content)


@contextmanager
def connect(address: NodeAddress, ca_file: Path | None) -> Iterator[NodeClient]:
    password = os.environ.get(address.password_variable)
    try:
        trust = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise MinefireError(f"{ca_file}: cannot read the CA certificate: {error.strerror}") from None
    with httpx.Client(
        auth=(address.username, password) if password else None,
        headers={"Accept-Encoding": "identity"},
        verify=trust,
        timeout=httpx.Timeout(20, connect=5),
    ) as http:
        yield NodeClient(http, address)
