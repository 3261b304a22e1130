"""The connection to MLflow, and the versions of one registered model in it."""

import logging
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from minefire.core.bundle import BUNDLE_PATH, MANIFEST_NAME, bundle_hash, verify_bundle
from minefire.core.bundle_folder import install_bundle, staging_folder
from minefire.core.errors import MinefireError, TransientError
from minefire.registry.embedded import (
    ARTIFACTS,
    DATABASE,
    MOVED,
    PROXIED,
    create_database,
    relocate_artifacts,
    stop_proxying,
)
from minefire.registry.settings import NAME_PATTERN

MODEL_PATH = "model"  # In a run's artifacts
MLFLOW_ERRORS = (MlflowException, RequestException, SQLAlchemyError)
LOCK_SECONDS = 60  # The lock covers a few requests, so an older one belongs to a killed process.

_HAS_PASSWORD = re.compile(r"([\w+]+:/+)?+[^/:]*:.*@")
_WELL_FORMED_LOGIN = re.compile(r"[\w+]+://[^/?#\s\[\]]*@[^@]*")

_MIN_SERVER_VERSION = 3

_CLIENT_DEFAULTS = {
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_ENABLE_PROXY_MULTIPART_DOWNLOAD": "false",  # Only the server may be able to reach its S3.
    "MLFLOW_ENABLE_PROXY_MULTIPART_UPLOAD": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # MLflow's own seven take four minutes to give up.
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


logging.getLogger("mlflow").setLevel(logging.WARNING)  # After its import, which sets INFO


class NoRegistryError(MinefireError):
    """The working folder has no embedded registry, and no server is named."""


@dataclass(frozen=True)
class Version:
    """One registered bundle."""

    number: int
    run_id: str
    tags: dict[str, str]

    @classmethod
    def of(cls, record: Any) -> Self:
        return cls(int(record.version), record.run_id, dict(record.tags))

    @property
    def bundle_hash(self) -> str:
        return self.tags.get("bundle_hash", "")

    @property
    def verdict(self) -> str:
        return self.tags.get("verdict", "")


@dataclass(frozen=True)
class Registry:
    """One registered model. In a `with` block, MLflow's failures become errors that say what to do."""

    name: str
    uri: str
    folder: Path | None = None  # Where the store lies, if it is the embedded one

    @classmethod
    def open(cls, name: str, uri: str | None = None, *, create: bool = False) -> Self:
        """The store at `uri` or MLFLOW_TRACKING_URI, or else the one embedded in the working folder."""
        if not re.match(NAME_PATTERN, name):
            raise MinefireError(f"{name!r} is not a model name: use letters, digits, `.`, `_` and `-`.")
        if uri := uri or os.environ.get("MLFLOW_TRACKING_URI"):
            if _HAS_PASSWORD.match(uri) and not _WELL_FORMED_LOGIN.fullmatch(uri):  # MLflow would quote it.
                raise MinefireError(
                    "MLFLOW_TRACKING_URI is not a valid address. Percent-encode the signs in its password, "
                    "or put that in MLFLOW_TRACKING_PASSWORD."
                )
            return cls(name, uri)
        if Path(MOVED).is_file():
            raise MinefireError(
                f"This workspace's registry has moved to a server. Set MLFLOW_TRACKING_URI to its address, "
                f"which was {Path(MOVED).read_text(encoding='utf-8-sig').strip()}."
            )
        return cls.embedded(name, Path.cwd(), create=create)

    @classmethod
    def embedded(cls, name: str, folder: Path, *, create: bool = False) -> Self:
        if (folder / DATABASE).is_file():
            relocate_artifacts(folder)
            stop_proxying(folder)
        elif create:
            create_database(folder)
        else:
            raise NoRegistryError(
                f"{folder}: there is no registry here ({DATABASE}). Go to a workspace where "
                "`minefire run` has finished, or set MLFLOW_TRACKING_URI to your MLflow server."
            )
        return cls(name, f"sqlite:///{folder / DATABASE}", folder)

    @cached_property
    def client(self) -> Any:
        os.environ.update(_CLIENT_DEFAULTS | dict(os.environ))
        if self.is_server:
            reply = http_request(get_default_host_creds(self.uri), "/version", "GET")
            if (version := re.fullmatch(r"(\d+)\.[\w.]+", reply.text)) and int(
                version[1]
            ) < _MIN_SERVER_VERSION:
                raise MinefireError(
                    f"{without_credentials(self.uri)} runs MLflow {version[0]}, and minefire needs "
                    f"{_MIN_SERVER_VERSION}.0 or newer. Upgrade it, or use `minefire serve`."
                )
        return MlflowClient(self.uri, self.uri)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def artifacts(self, run_id: str) -> Any:
        """A run's files. A served embedded store names them by paths that only its own machine has."""
        location = self.client.get_run(run_id).info.artifact_uri
        root, marker, inside = location.rpartition(f"/{ARTIFACTS}/")
        if self.is_server and root.startswith("/") and not os.access(root + marker, os.R_OK):
            location = PROXIED + inside
        return get_artifact_repository(location, self.uri)

    @cached_property
    def experiment_id(self) -> str:
        """Runs are kept in an experiment with the model's name."""
        experiment = self.client.get_experiment_by_name(self.name)
        if experiment is None:
            location = str(self.folder / ARTIFACTS / self.name) if self.folder else None
            return str(self.client.create_experiment(self.name, location))
        if experiment.lifecycle_stage != "active":
            self.client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if isinstance(error, MLFLOW_ERRORS):
            raise _explained(error, self.uri) from None

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Allows one change at a time, across machines.

        MLflow has no compare-and-set for an alias, but model names are unique: whoever creates a
        model with the lock's name holds the lock.
        """
        name = f"{self.name}.lock"
        first_seen: dict[int, float] = {}  # By our own clock, which may disagree with the server's
        while not self.create_model(name):
            if held := self.find_model(name):
                since = first_seen.setdefault(held.creation_timestamp, time.monotonic())
                if time.monotonic() - since > LOCK_SECONDS:
                    self.client.delete_registered_model(name)
            time.sleep(0.25)
        try:
            yield
        finally:
            self.client.delete_registered_model(name)

    def versions(self, bundle: str | None = None) -> list[Version]:
        """Oldest first: all of them, or those with this bundle hash."""
        query = f"name = '{self.name}'" + (f" and tags.bundle_hash = '{bundle}'" if bundle else "")
        page = self.client.search_model_versions(query, max_results=1000)
        records = list(page)
        while page.token:
            page = self.client.search_model_versions(query, max_results=1000, page_token=page.token)
            records += page
        return sorted(map(Version.of, records), key=lambda version: version.number)

    def aliases(self) -> dict[str, int]:
        model = self.find_model(self.name)
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def find(self, alias_or_number: str | int) -> Version | None:
        wanted = str(alias_or_number)
        number = int(wanted) if wanted.isdecimal() else self.aliases().get(wanted)
        if number is None:
            return None
        try:
            return Version.of(self.client.get_model_version(self.name, str(number)))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    def get(self, alias_or_number: str | int) -> Version:
        if version := self.find(alias_or_number):
            return version
        raise MinefireError(
            f"{self.name} has no version or alias `{alias_or_number}`. "
            "`minefire registry list` shows what there is."
        )

    def tag(self, version: Version, **tags: object) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(self.name, str(version.number), key, str(value))

    def download(self, version: Version, folder: Path) -> None:
        """Puts the version's bundle in `folder`, once every hash has been checked."""
        if not self.has_files(version):
            raise MinefireError(
                f"{self.name} version {version.number}: its files are not in the artifact store."
            )
        with tempfile.TemporaryDirectory() as scratch:
            bundle = Path(
                self.artifacts(version.run_id).download_artifacts(f"{MODEL_PATH}/{BUNDLE_PATH}", scratch)
            )
            manifest = verify_bundle(bundle)
            if bundle_hash(bundle) != version.bundle_hash:
                raise MinefireError(
                    f"{self.name} version {version.number}: its files are not those that were registered."
                )
            staging = staging_folder(folder)
            for name in (*manifest.files, MANIFEST_NAME):
                shutil.copyfile(bundle / name, staging / name)
        install_bundle(staging, folder)

    def has_files(self, version: Version) -> bool:
        return bool(
            version.run_id and self.artifacts(version.run_id).list_artifacts(f"{MODEL_PATH}/{BUNDLE_PATH}")
        )

    def create_model(self, name: str) -> bool:
        """False if it exists."""
        try:
            self.client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return False
        return True

    def find_model(self, name: str) -> Any:
        try:
            return self.client.get_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None


def download_version(name: str, alias_or_version: str | int, folder: Path) -> None:
    with Registry.open(name) as registry:
        registry.download(registry.get(alias_or_version), folder)


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]*@", "", text)


def _explained(error: Exception, uri: str) -> MinefireError:
    """MLflow's failure, in words that say what to do and hold no password."""
    code = getattr(error, "error_code", "INTERNAL_ERROR")
    if code in ("UNAUTHENTICATED", "CUSTOMER_UNAUTHORIZED", "PERMISSION_DENIED"):
        return MinefireError(
            f"MLflow at {without_credentials(uri)} refused the request. Set MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD to an account that may do this."
        )
    is_transient = code in ("INTERNAL_ERROR", "TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED")
    cause = str(error).partition("\n")[0]
    if "NewConnectionError" in cause or "NameResolutionError" in cause:
        cause = "nothing answers there. Start the server, or correct MLFLOW_TRACKING_URI."
    return (TransientError if is_transient else MinefireError)(
        without_credentials(f"MLflow at {uri}: {cause}")
    )
