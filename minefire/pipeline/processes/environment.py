"""The environment variables that join minefire's processes. Secrets come from here alone."""

import os
import sysconfig

PASSWORD = "MINEFIRE_PASSWORD"  # Of `admin`, on MLflow and Prefect
READER_PASSWORD = "MINEFIRE_READER_PASSWORD"  # Of `node`, which can only download from MLflow
WEBHOOK = "MINEFIRE_WEBHOOK_URL"
PUBLIC_NAME = "MINEFIRE_PUBLIC_NAME"  # This machine, in the addresses given to people
MLFLOW_PAGE = "MINEFIRE_MLFLOW_PAGE"  # Where a browser finds MLflow
FOLDER = "MINEFIRE_FOLDER"  # Where a worker's flow runs work

ADMIN, READER = "admin", "node"


def installation_path() -> dict[str, str]:
    """A PATH on which `minefire`, `dvc` and `python3` are those of this installation."""
    return {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])}


def credentials() -> dict[str, str]:
    """The password, as MLflow's and Prefect's clients want it."""
    if not (password := os.environ.get(PASSWORD)):
        return {}
    return {
        "MLFLOW_TRACKING_USERNAME": ADMIN,
        "MLFLOW_TRACKING_PASSWORD": password,
        "PREFECT_API_AUTH_STRING": f"{ADMIN}:{password}",
    }


def pool_name(kind: str, model: str = "") -> str:
    """Each workspace has a pool of its own. The `cpu` and `gpu` pools serve them all."""
    return f"{model}-workspace" if kind == "workspace" else f"minefire-{kind}"
