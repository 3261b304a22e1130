"""Downloads bundles from an MLflow server, with plain HTTP and no MLflow client."""

import hashlib
import json
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import httpx

from minefire.core.bundle import (
    BUNDLE_PATH,
    MANIFEST_NAME,
    MAX_MANIFEST_BYTES,
    BundleFile,
    parse_manifest,
    verify_file,
)
from minefire.core.bundle_folder import install_bundle, staging_folder
from minefire.core.errors import MinefireError, TransientError
from minefire.core.files import write_atomically

HASH_TAG = "bundle_hash"


class NotRegisteredError(MinefireError):
    """The registry answered, and has no such model, alias or version."""


@dataclass(frozen=True)
class RegisteredVersion:
    name: str
    version: str
    bundle_hash: str


class RegistryClient:
    def __init__(
        self,
        url: str,
        username: str | None = None,
        password: str | None = None,
        token: str | None = None,
        ca_file: str | Path | None = None,
    ) -> None:
        try:
            address = httpx.URL(url)
            trust = ssl.create_default_context(cafile=ca_file)
        except httpx.InvalidURL:
            raise MinefireError("The registry's address is not a valid URL.") from None
        except OSError as error:
            raise MinefireError(f"{ca_file}: cannot read the CA certificate: {error}") from None
        username, password = username or address.username, password or address.password
        self.url = str(address.copy_with(userinfo=b""))
        self._http = httpx.Client(
            base_url=self.url,
            auth=(username, password) if username else None,
            # Byte ranges count in the file itself only if it is not compressed on the way.
            headers={"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {token}"} if token else {}),
            verify=trust,
            timeout=httpx.Timeout(30, connect=5),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._http.close()

    def resolve(self, name: str, alias: str) -> RegisteredVersion:
        """`alias` may also be a version number."""
        route, key = (
            ("model-versions/get", "version") if alias.isdigit() else ("registered-models/alias", "alias")
        )
        body = self._read(f"api/2.0/mlflow/{route}", {"name": name, key: alias}, f"{name}@{alias}")
        try:
            found = json.loads(body)["model_version"]
            tags = {tag["key"]: tag["value"] for tag in found.get("tags", [])}
            version = str(int(found["version"]))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise TransientError(f"{self.url} does not answer as an MLflow server does.") from None
        if not re.fullmatch(r"[0-9a-f]{64}", tags.get(HASH_TAG, "")):
            raise MinefireError(
                f"{name} version {version} is not a minefire bundle: it has no `{HASH_TAG}` tag."
            )
        return RegisteredVersion(name, version, tags[HASH_TAG])

    def download(self, version: RegisteredVersion, folder: Path) -> None:
        """`folder` gets the bundle only once it is whole. A broken download goes on where it stopped."""
        origin = f"{version.name} version {version.version}"
        content = self._read(*_artifact(version, MANIFEST_NAME), f"the manifest of {origin}")
        if hashlib.sha256(content).hexdigest() != version.bundle_hash:
            raise MinefireError(f"{origin}: its manifest is not the one that was registered.")
        manifest = parse_manifest(content, origin)
        staging = staging_folder(folder)
        if (staging / MANIFEST_NAME).exists() and (staging / MANIFEST_NAME).read_bytes() != content:
            for stale in staging.iterdir():
                stale.unlink()
        write_atomically(staging / MANIFEST_NAME, content)
        for name, expected in manifest.files.items():
            self._download_file(version, staging / name, expected)
            try:
                verify_file(staging / name, expected)
            except MinefireError:
                (staging / name).unlink()
                raise MinefireError(f"{origin}: {name} does not match its SHA-256 in the manifest.") from None
        install_bundle(staging, folder)

    def _download_file(self, version: RegisteredVersion, path: Path, expected: BundleFile) -> None:
        with path.open("ab") as file:
            if (held := file.tell()) >= expected.size:
                return
            what = f"{path.name} in {version.name} version {version.version}"
            with self._get(*_artifact(version, path.name), what, start=held) as response:
                if response.status_code != httpx.codes.PARTIAL_CONTENT:
                    file.truncate(held := 0)
                for chunk in response.iter_raw():
                    held += file.write(chunk)
                    if held > expected.size:
                        break
            file.flush()
            os.fsync(file.fileno())

    def _read(self, route: str, query: dict[str, str], what: str) -> bytes:
        body = bytearray()
        with self._get(route, query, what) as response:
            for chunk in response.iter_raw():
                body += chunk
                if len(body) > MAX_MANIFEST_BYTES:
                    raise MinefireError(
                        f"{self.url}: {what} is over the limit of {MAX_MANIFEST_BYTES:,} bytes."
                    )
        return bytes(body)

    @contextmanager
    def _get(self, route: str, query: dict[str, str], what: str, start: int = 0) -> Iterator[httpx.Response]:
        headers = {"Range": f"bytes={start}-"} if start else {}
        try:
            with self._http.stream("GET", route, params=query, headers=headers) as response:
                status = response.status_code
                if status in (400, 404):
                    raise NotRegisteredError(f"The registry at {self.url} does not have {what}.")
                if status in (401, 403):
                    raise MinefireError(
                        f"The registry at {self.url} refused the request ({status}). "
                        "Check the credentials, and that the server allows this host name."
                    )
                if status == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                    raise MinefireError(
                        f"The registry at {self.url} holds less of {what} than its manifest says."
                    )
                if not response.is_success:
                    raise TransientError(f"The registry at {self.url} answered {status} for {what}.")
                yield response
        except httpx.HTTPError as error:
            # The text of a header error would quote the token.
            cause = "a header is malformed" if isinstance(error, httpx.LocalProtocolError) else error
            raise TransientError(f"Cannot get {what} from {self.url}: {cause}") from None


def _artifact(version: RegisteredVersion, name: str) -> tuple[str, dict[str, str]]:
    query = {"name": version.name, "version": version.version, "path": f"{BUNDLE_PATH}/{name}"}
    return "model-versions/get-artifact", query
