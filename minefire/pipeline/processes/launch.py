"""Starts the flow for `minefire run`, on a Prefect server that lasts as long as the run unless one is up."""

import logging
import os
import secrets
import sqlite3
import sys
from contextlib import closing

from minefire.core.errors import MinefireError
from minefire.pipeline.processes.environment import FOLDER, credentials
from minefire.pipeline.processes.servers import PREFECT_HOME, served_addresses
from minefire.pipeline.processes.tether import tethered

log = logging.getLogger(__name__)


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


def run_flow() -> int:
    """Returns the exit status. The flow has its own process, so that its server dies with it."""
    environment = served_addresses() | credentials() | dict(os.environ)
    environment |= {FOLDER: ".", "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
    if not environment.get("PREFECT_API_URL"):
        discard_damaged_history()
        secret = f"run:{secrets.token_urlsafe()}"
        environment |= {
            "PREFECT_HOME": str(PREFECT_HOME.absolute()),
            "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
            "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "600",
            "PREFECT_SERVER_API_AUTH_STRING": secret,
            "PREFECT_API_AUTH_STRING": secret,
        }
    with tethered([sys.executable, "-P", "-m", "minefire.flows.retrain"], env=environment) as flow:
        return flow.wait()
