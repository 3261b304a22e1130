"""Starts the flow for `minefire run`, on a Prefect server that lasts as long as the run unless one is up."""

import os
import secrets
import sys

from minefire.pipeline.environment import FOLDER, credentials
from minefire.pipeline.servers import PREFECT_HOME, served_addresses
from minefire.pipeline.tether import tethered


def run_flow() -> int:
    """Returns the exit status. The flow has its own process, so that its server dies with it."""
    environment = served_addresses() | credentials() | dict(os.environ)
    environment |= {FOLDER: ".", "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
    if not environment.get("PREFECT_API_URL"):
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
