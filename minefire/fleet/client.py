"""Calls one node's HTTP API."""

import os
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeVar

import httpx
from pydantic import ValidationError

from minefire.core.errors import MinefireError, TransientError
from minefire.core.formats import refuse_newer_format
from minefire.edge.events.event import ListedRecord
from minefire.edge.page.web import MAX_RECORDS
from minefire.edge.status import FORMAT_VERSION, NodeStatus, Report
from minefire.fleet.settings import FleetSettings, NodeAddress

MAX_REPLY_BYTES = 64 << 20
_MAX_REPLY_SECONDS = 300
_SILENCE_SECONDS = 20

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
        alarms = page = self.records("alarms", MAX_RECORDS, None)
        while len(page) == MAX_RECORDS and page[-1].number:
            page = self.records("alarms", MAX_RECORDS, page[-1].number)
            alarms = alarms + page
        return alarms[::-1]

    def records(
        self, kind: Literal["alarms", "events"], limit: int, before: int | None
    ) -> list[ListedRecord]:
        """Newest first. A node too old to number its records always starts from the newest."""
        path = f"api/{kind}?limit={limit}" + (f"&before={before}" if before else "")
        return self._parse(path, _Listing).records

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
        reply, content = self.send("GET", path)
        if not reply.is_success:
            raise MinefireError(f"{self._address.url}/{path} answers with status {reply.status_code}.")
        return content

    def send(
        self,
        method: str,
        path: str,
        body: bytes = b"",
        headers: Mapping[str, str] | None = None,
        silence_seconds: float = _SILENCE_SECONDS,
    ) -> tuple[httpx.Response, bytes]:
        """The reply, of any status but 401, and its content."""
        url, content, deadline = self._address.url, bytearray(), time.monotonic() + _MAX_REPLY_SECONDS
        timeout = httpx.Timeout(silence_seconds, connect=min(silence_seconds, 5))
        try:
            with self._http.stream(
                method, f"{url}/{path}", content=body, headers=headers, timeout=timeout
            ) as reply:
                if reply.status_code == httpx.codes.UNAUTHORIZED:
                    raise MinefireError(
                        f"{url}: wrong password or user name. "
                        f"Put its password in {self._address.password_variable}."
                    )
                for chunk in reply.iter_raw():
                    content += chunk
                    if len(content) > MAX_REPLY_BYTES or time.monotonic() > deadline:
                        raise MinefireError(
                            f"{url}/{path}: over the limit of {MAX_REPLY_BYTES:,} bytes "
                            f"or {_MAX_REPLY_SECONDS} s."
                        )
        except httpx.HTTPError as error:
            raise TransientError(f"{url} does not answer: {error}") from None
        return reply, bytes(content)


@contextmanager
def connect(settings: FleetSettings, name: str, workspace: Path) -> Iterator[NodeClient]:
    address, ca_file = settings.nodes[name], settings.ca_file and workspace / settings.ca_file
    password = os.environ.get(address.password_variable)
    try:
        trust = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise MinefireError(f"{ca_file}: cannot read the CA certificate: {error.strerror}") from None
    with httpx.Client(
        auth=(address.username, password) if password else None,
        headers={"Accept-Encoding": "identity"},
        verify=trust,
    ) as http:
        yield NodeClient(http, address)
