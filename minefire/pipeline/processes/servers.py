"""The MLflow and Prefect servers of one workspace."""

import ipaddress
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.pipeline.processes.environment import (
    ADMIN,
    MLFLOW_PAGE,
    PASSWORD,
    PUBLIC_NAME,
    READER,
    READER_PASSWORD,
)
from minefire.pipeline.processes.tether import tethered
from minefire.pipeline.workspace import SCRATCH
from minefire.registry.embedded import ARTIFACTS, DATABASE

PREFECT_HOME = SCRATCH / "prefect"
MLFLOW_STORE = "MLFLOW_BACKEND_STORE_URI"
MIN_PASSWORD_LENGTH = 12
START_SECONDS = 600

_FOLDER = SCRATCH / "servers"
_LOCK = _FOLDER / "serve.lock"
_ADDRESSES = _FOLDER / "addresses.json"


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @property
    def url(self) -> str:
        """For this machine's own processes."""
        return self._url({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host))

    @property
    def page(self) -> str:
        own_name = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        return self._url(os.environ.get(PUBLIC_NAME) or own_name)

    def _url(self, host: str) -> str:
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"


@dataclass(frozen=True)
class Server:
    name: str
    process: "subprocess.Popen[bytes]"

    def check(self) -> None:
        if self.process.poll() is not None:
            raise MinefireError(f"{self.name} has stopped. See {_log_file(self.name)}.")


def served_addresses() -> dict[str, str]:
    """The clients' variables for the servers that `minefire serve` runs here. Empty if it does not."""
    try:
        with FileLock(_LOCK, blocking=False):
            return {}
    except Timeout:
        return dict(json.loads(_ADDRESSES.read_bytes()))


@contextmanager
def running_servers(mlflow: Address, prefect: Address) -> Iterator[list[Server]]:
    """Yields once both answer."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(_LOCK, timeout=1))
        except Timeout:
            raise MinefireError(f"{Path.cwd()}: `minefire serve` is already running here.") from None
        check_access(mlflow, prefect)
        addresses = {"PREFECT_API_URL": f"{prefect.url}/api", MLFLOW_PAGE: mlflow.page}
        if os.environ.get(MLFLOW_STORE):  # The embedded store is used directly, as when no server runs.
            addresses["MLFLOW_TRACKING_URI"] = mlflow.url
        write_atomically(_ADDRESSES, json.dumps(addresses))
        servers = [
            stack.enter_context(
                _started("Prefect", ["prefect", "server", "start"], prefect, _prefect_settings(prefect))
            ),
            stack.enter_context(_started("MLflow", ["mlflow", "server"], mlflow, _mlflow_settings())),
        ]
        for health in (f"{prefect.url}/api/health", f"{mlflow.url}/health"):
            _wait_for(health, servers)
        yield servers


def check_access(*addresses: Address) -> None:
    for name in (PASSWORD, READER_PASSWORD):
        if 0 < len(os.environ.get(name, "")) < MIN_PASSWORD_LENGTH:
            raise MinefireError(f"{name} needs at least {MIN_PASSWORD_LENGTH} characters.")
    for address in addresses:
        try:
            family, _, _, _, place = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)[
                0
            ]
            if not (os.environ.get(PASSWORD) or ipaddress.ip_address(place[0]).is_loopback):
                raise MinefireError(f"Other machines could reach {address.host}. Set {PASSWORD} first.")
            socket.create_server(place, family=family).close()
        except OSError as error:
            raise MinefireError(
                f"Cannot listen on {address.host}, port {address.port}: {error.strerror}. "
                "Choose another with --host, --mlflow-port or --prefect-port."
            ) from None


def _prefect_settings(address: Address) -> dict[str, str]:
    settings = {
        "PREFECT_HOME": str(PREFECT_HOME.absolute()),
        "PREFECT_UI_API_URL": "/api",
        # By default any web page that the user opens could start work on this machine.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": address.page,
    }
    if password := os.environ.get(PASSWORD):
        settings["PREFECT_SERVER_API_AUTH_STRING"] = f"{ADMIN}:{password}"
    return settings


def _mlflow_settings() -> dict[str, str]:
    settings = {
        MLFLOW_STORE: os.environ.get(MLFLOW_STORE) or f"sqlite:///{Path(DATABASE).absolute()}",
        "MLFLOW_ARTIFACTS_DESTINATION": os.environ.get("MLFLOW_ARTIFACTS_DESTINATION")
        or str(Path(ARTIFACTS).absolute()),
        "MLFLOW_WORKERS": "1",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    if not (password := os.environ.get(PASSWORD)):
        return settings
    from minefire.registry.accounts import set_up_accounts

    reader = os.environ.get(READER_PASSWORD)
    return settings | {
        "MLFLOW_AUTH_CONFIG_PATH": str(
            set_up_accounts(_FOLDER.absolute(), (ADMIN, password), (READER, reader))
        ),
        "MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_urlsafe(),
        "MLFLOW_SERVER_ALLOWED_HOSTS": "*",  # The password guards it, whatever name it is reached by.
    }


@contextmanager
def _started(name: str, program: list[str], address: Address, settings: dict[str, str]) -> Iterator[Server]:
    command = [sys.executable, "-P", "-m", *program, "--host", address.host, "--port", str(address.port)]
    if "MLFLOW_AUTH_CONFIG_PATH" in settings:
        command += ["--app-name", "basic-auth"]
    with (
        _log_file(name).open("wb") as log,
        tethered(command, env=os.environ | settings, stdout=log, stderr=log, cwd=_FOLDER) as process,
    ):
        yield Server(name, process)


def _log_file(name: str) -> Path:
    return _FOLDER / f"{name.lower()}.log"


def _wait_for(health: str, servers: list[Server]) -> None:
    deadline = time.monotonic() + START_SECONDS
    with httpx.Client(trust_env=False) as client:
        while time.monotonic() < deadline:
            for server in servers:
                server.check()
            with suppress(httpx.TransportError):
                if client.get(health).is_success:
                    return
            time.sleep(0.5)
    raise MinefireError(f"{health} did not answer within {START_SECONDS} s. See the logs in {_FOLDER}.")
