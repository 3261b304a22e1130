"""The MLflow and Prefect servers of one workspace, for `minefire serve` and `minefire run`."""

import ipaddress
import json
import logging
import os
import secrets
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import httpx
import psutil
from filelock import FileLock, Timeout

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.pipeline.processes.children import child_process
from minefire.pipeline.processes.environment import (
    ADMIN,
    FOLDER,
    MLFLOW_PAGE,
    PASSWORD,
    PUBLIC_NAME,
    READER,
    READER_PASSWORD,
    credentials,
)
from minefire.pipeline.processes.tls import Certificate, forwarding
from minefire.pipeline.workspace import SCRATCH
from minefire.registry.embedded import ARTIFACTS, DATABASE, proxying

log = logging.getLogger(__name__)

PREFECT_HOME = SCRATCH / "prefect"
MLFLOW_STORE = "MLFLOW_BACKEND_STORE_URI"
MIN_PASSWORD_LENGTH = 12
START_SECONDS = 600

_FOLDER = SCRATCH / "servers"
_LOCK = _FOLDER / "serve.lock"
_ADDRESSES = _FOLDER / "addresses.json"


@dataclass(frozen=True)
class Address:
    """Where a server listens."""

    host: str
    port: int
    tls: Certificate | None = None

    @classmethod
    def free(cls) -> Self:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            return cls(*probe.getsockname())

    @property
    def url(self) -> str:
        """For this machine's own processes."""
        return self._url({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host))

    @property
    def page(self) -> str:
        own_name = socket.gethostname() if self.host in ("0.0.0.0", "::") else self.host
        return self._url(os.environ.get(PUBLIC_NAME) or own_name)

    @property
    def origins(self) -> str:
        """What a browser may call this server. Pages from anywhere else must not be able to change it."""
        interfaces = (each for listed in psutil.net_if_addrs().values() for each in listed)
        hosts = [each.address for each in interfaces if each.family in (socket.AF_INET, socket.AF_INET6)]
        hosts += [self.host, "localhost", socket.gethostname()]
        origins = [self.page, *map(self._url, hosts)]
        if name := os.environ.get(PUBLIC_NAME):
            origins.append(f"https://{name}")  # Behind a proxy
        return ",".join(dict.fromkeys(origin.lower() for origin in origins))

    def _url(self, host: str) -> str:
        scheme = "https" if self.tls else "http"
        return f"{scheme}://[{host}]:{self.port}" if ":" in host else f"{scheme}://{host}:{self.port}"


@dataclass(frozen=True)
class Server:
    """A running server's process."""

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
        mlflow_settings, prefect_page, mlflow_page = _mlflow_settings(mlflow), prefect.page, mlflow.page
        mlflow, prefect = (stack.enter_context(_plain_address(public)) for public in (mlflow, prefect))
        addresses = {"PREFECT_API_URL": f"{prefect.url}/api", MLFLOW_PAGE: mlflow_page}
        if os.environ.get(MLFLOW_STORE):  # The embedded store is used directly, as when no server runs.
            addresses["MLFLOW_TRACKING_URI"] = mlflow.url
        elif not os.environ.get("MLFLOW_ARTIFACTS_DESTINATION"):
            stack.enter_context(proxying(Path.cwd()))
        write_atomically(_ADDRESSES, json.dumps(addresses))
        servers = [
            stack.enter_context(_prefect_server(prefect, prefect_page, os.environ.get(PASSWORD))),
            stack.enter_context(_started("MLflow", ["mlflow", "server"], mlflow, mlflow_settings)),
        ]
        for health in (f"{prefect.url}/api/health", f"{mlflow.url}/health"):
            _wait_for(health, servers)
        yield servers


@contextmanager
def _plain_address(public: Address) -> Iterator[Address]:
    """Where a server itself listens: behind TLS, that is loopback, which this machine's processes use too."""
    if public.tls is None:
        yield public
        return
    private = Address.free()
    with forwarding(public.host, public.port, public.tls.context, private.port):
        yield private


@contextmanager
def _temporary_prefect() -> Iterator[dict[str, str]]:
    """Yields the clients' variables, once a server with a password of its own answers on a free port."""
    address, password = Address.free(), secrets.token_urlsafe()
    with _prefect_server(
        address, address.page, password, "--no-ui", "--no-scheduler", "--no-late-runs"
    ) as server:
        _wait_for(f"{address.url}/api/health", [server])
        yield {
            "PREFECT_HOME": str(PREFECT_HOME.absolute()),
            "PREFECT_API_URL": f"{address.url}/api",
            "PREFECT_API_AUTH_STRING": f"{ADMIN}:{password}",
        }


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
                "Choose another with --host, --mlflow-port, --prefect-port or --page-port."
            ) from None


def discard_damaged_history() -> None:
    """Prefect would try to start its server on a damaged database for ever."""
    if not (history := PREFECT_HOME / "prefect.db").exists():
        return
    try:
        with closing(sqlite3.connect(history)) as database:
            database.execute("SELECT name FROM sqlite_master").fetchall()
    except sqlite3.OperationalError as error:
        raise MinefireError(f"{history}: {error}.") from None
    except sqlite3.DatabaseError as error:
        log.warning("%s: %s. Prefect's list of earlier runs starts afresh.", history, error)
        for file in PREFECT_HOME.glob("prefect.db*"):
            file.replace(file.with_name(f"damaged-{file.name}"))


def _prefect_server(
    address: Address, origin: str, password: str | None, *options: str
) -> AbstractContextManager[Server]:
    discard_damaged_history()
    settings = {
        "PREFECT_HOME": str(PREFECT_HOME.absolute()),
        "PREFECT_UI_API_URL": "/api",
        "PREFECT_UI_STATIC_DIRECTORY": str(
            (PREFECT_HOME / "ui").absolute()
        ),  # site-packages may be read-only.
        # By default any web page that the user opens could start work on this machine.
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": origin,
    }
    if password:
        settings["PREFECT_SERVER_API_AUTH_STRING"] = f"{ADMIN}:{password}"
    return _started("Prefect", ["prefect", "server", "start", *options], address, settings)


def _mlflow_settings(public: Address) -> dict[str, str]:
    settings = {
        MLFLOW_STORE: os.environ.get(MLFLOW_STORE) or f"sqlite:///{Path(DATABASE).absolute()}",
        "MLFLOW_ARTIFACTS_DESTINATION": os.environ.get("MLFLOW_ARTIFACTS_DESTINATION")
        or str(Path(ARTIFACTS).absolute()),
        "MLFLOW_SERVER_CORS_ALLOWED_ORIGINS": os.environ.get("MLFLOW_SERVER_CORS_ALLOWED_ORIGINS")
        or public.origins,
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
    _FOLDER.mkdir(parents=True, exist_ok=True)
    with (
        _log_file(name).open("wb") as output,
        child_process(
            command, env=os.environ | settings, stdout=output, stderr=output, cwd=_FOLDER
        ) as process,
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
            time.sleep(0.2)
    raise MinefireError(f"{health} did not answer within {START_SECONDS} s. See the logs in {_FOLDER}.")


def run_flow() -> int:
    """Runs the flow in a process of its own, on a temporary Prefect server unless one is up."""
    environment = served_addresses() | credentials() | dict(os.environ)
    environment |= {FOLDER: ".", "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
    with ExitStack() as stack:
        if not environment.get("PREFECT_API_URL"):
            environment |= stack.enter_context(_temporary_prefect())
        with child_process([sys.executable, "-P", "-m", "minefire.flows.retrain"], env=environment) as flow:
            return flow.wait()
