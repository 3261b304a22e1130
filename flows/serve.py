"""Keeps a Prefect worker running, alone or with the servers."""

import logging
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import SecretStr

from minefire.core.errors import MinefireError
from minefire.core.settings import validated
from minefire.edge.settings import PageSettings
from minefire.edge.workers import Workers
from minefire.fleet.site_page import serving_site
from minefire.fleet.status import HashOf
from minefire.pipeline.processes.children import child_process
from minefire.pipeline.processes.environment import (
    ADMIN,
    FOLDER,
    PASSWORD,
    credentials,
    installation_path,
    pool_name,
)
from minefire.pipeline.processes.servers import (
    MLFLOW_STORE,
    PREFECT_HOME,
    Address,
    Server,
    check_access,
    running_servers,
    served_addresses,
)
from minefire.pipeline.settings import Params
from minefire.registry.embedded import DATABASE, MOVED
from minefire.registry.migrate import migrate
from minefire.registry.store import Registry

log = logging.getLogger(__name__)

RESTART_SECONDS = 5


def serve(params: Params, mlflow: Address, prefect: Address, page: Address, hash_of: HashOf) -> None:
    """Runs until it is interrupted or a server stops."""
    name, has_own_store = params.registry.name, bool(os.environ.get(MLFLOW_STORE))
    os.environ.pop("MLFLOW_TRACKING_URI", None)  # Runs must publish to the registry that is served here.
    if not has_own_store:
        Registry.open(name, create=True)
    log.info("Starting MLflow and Prefect.")
    with running_servers(mlflow, prefect) as servers:
        if params.fleet.nodes:
            check_access(page)
        os.environ.update(served_addresses() | credentials(), PREFECT_HOME=str(PREFECT_HOME.absolute()))
        if has_own_store and Path(DATABASE).exists() and not Path(MOVED).exists():
            with Registry.open(name) as server:
                migrate(Registry.embedded(name, Path.cwd()), server)
        from minefire.flows.deploy import deploy  # Prefect reads its settings on import.

        is_paused = deploy(params)
        when = params.retraining
        schedule = f"`{when.cron}` ({when.timezone})" if when.cron else "on request only"
        if when.cron and is_paused:
            schedule = f"NEVER, until its schedule, {schedule}, is switched on again in Prefect"
        with site_page(params, page, hash_of) as threads:
            print(
                f"MLflow:   {mlflow.page}\nVersions: {mlflow.page}/#/models/{name}\n"
                f"Prefect:  {prefect.page}\n"
                f"Site:     {page.page if params.fleet.nodes else 'no page, as fleet.nodes is empty'}\n"
                f"Retrains: {schedule}\nCtrl-C stops it.",
                flush=True,
            )
            _keep_working(pool_name("workspace", name), Path.cwd(), [*servers, threads])


@contextmanager
def site_page(params: Params, address: Address, hash_of: HashOf) -> Iterator[Workers]:
    """Serves the page of `fleet.nodes`, if there are any."""
    if not params.fleet.nodes:
        yield Workers()
        return
    password = os.environ.get(PASSWORD)
    login = {"username": ADMIN, "password": SecretStr(password)} if password else {}
    place = {"host": address.host, "port": address.port, "accounts": params.fleet.accounts}
    if address.tls:
        place |= {"certificate": address.tls.chain.absolute(), "key": address.tls.key.absolute()}
    page = validated(PageSettings, login | place, "params.yaml: fleet")
    with serving_site(params.fleet, page, Path.cwd(), params.registry.name, hash_of) as threads:
        yield threads


def work(kind: str, folder: Path) -> None:
    """Trains what the `cpu` or `gpu` pool hands out, until it is interrupted."""
    for variable in ("PREFECT_API_URL", "MLFLOW_TRACKING_URI"):
        if not os.environ.get(variable):
            raise MinefireError(
                f"Set {variable} to the address that `minefire serve` has. See docs/deployment.md."
            )
    mark = folder / ".minefire/worker"
    if not mark.exists() and any(path.name != "lost+found" for path in folder.glob("*")):
        raise MinefireError(f"{folder}: holds other files. A worker needs a folder of its own.")
    mark.parent.mkdir(parents=True, exist_ok=True)
    mark.touch()
    os.environ.update(credentials(), PREFECT_HOME=str((folder / PREFECT_HOME).absolute()))
    _keep_working(pool_name(kind), folder)


def _keep_working(pool: str, folder: Path, servers: Sequence[Server | Workers] = ()) -> None:
    command = [sys.executable, "-P", "-m", "prefect", "worker", "start", "--pool", pool, "--type", "process"]
    command += ["--limit", "1", "--install-policy", "never"]
    settings = {
        FOLDER: str(folder.absolute()),
        "PREFECT_FLOWS_HEARTBEAT_FREQUENCY": "30",
        "PREFECT_LOGGING_EXTRA_LOGGERS": "minefire",
        "PREFECT_WORKER_QUERY_SECONDS": "3",
    }
    while True:
        with child_process(
            command, env=os.environ | installation_path() | settings, stdout=sys.stderr
        ) as worker:
            while worker.poll() is None:
                for server in servers:
                    server.check()
                time.sleep(0.5)
        log.warning("The worker stopped with status %d, and starts again.", worker.returncode)
        time.sleep(RESTART_SECONDS)
