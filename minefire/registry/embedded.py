"""The store that needs no server. It has MLflow's default names, so `mlflow ui` finds it too."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from mlflow import MlflowClient
from sqlalchemy.exc import DBAPIError

from minefire.core.errors import MinefireError
from minefire.core.files import atomic_file

DATABASE = "mlflow.db"
ARTIFACTS = "mlartifacts"
MOVED = "mlflow.db.moved"  # Holds the address of the server that has taken over

PROXIED = "mlflow-artifacts:/"  # Files that a client gets through the server

_SERVED = f"{DATABASE}.served"  # A lock, held while a server offers the store
_PROXY_DOWNLOADS = f"""
    UPDATE model_versions SET storage_location = '{PROXIED}' || name || '/' || run_id || '/artifacts/model'
    WHERE source LIKE '/%/{ARTIFACTS}/' || name || '/' || run_id || '/artifacts/model';
"""
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def create_database(folder: Path) -> None:
    """MLflow builds its tables in many steps, and cannot go on with a file that has only some."""
    with FileLock(folder / f"{DATABASE}.lock"):
        if (folder / DATABASE).exists():
            return
        try:
            with atomic_file(folder / DATABASE) as scratch:
                MlflowClient(f"sqlite:///{scratch}").search_experiments()
        except DBAPIError as error:
            raise MinefireError(f"{folder / DATABASE}: {error.orig}.") from None


def relocate_artifacts(folder: Path) -> None:
    """Points the store at its own artifacts after its folder was moved or copied.

    MLflow records absolute paths and cannot change them, so a copy would write into the original.
    """
    here = f"{folder / ARTIFACTS}/"
    try:
        with closing(sqlite3.connect(folder / DATABASE, timeout=60)) as database, database:
            for name, location in database.execute(
                "SELECT name, artifact_location FROM experiments"
            ).fetchall():
                recorded = location.removesuffix(name)
                if recorded != here and recorded.startswith("/") and recorded.endswith(f"/{ARTIFACTS}/"):
                    for table, column in _PATH_COLUMNS:
                        database.execute(
                            f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                            f"WHERE substr({column}, 1, length(:old)) = :old",
                            {"old": recorded, "new": here},
                        )
    except sqlite3.DatabaseError as error:
        raise MinefireError(
            f"{folder / DATABASE}: {error}. Restore it from a backup, "
            "or delete it and `minefire run` rebuilds it."
        ) from None


@contextmanager
def proxying(folder: Path) -> Iterator[None]:
    """For the block, `mlflow.pyfunc.load_model` gets a version's files through the server, not by path."""
    try:
        with FileLock(folder / _SERVED), closing(sqlite3.connect(folder / DATABASE, timeout=60)) as database:
            database.executescript(
                f"{_PROXY_DOWNLOADS} CREATE TRIGGER IF NOT EXISTS proxy AFTER INSERT ON model_versions "
                f"BEGIN {_PROXY_DOWNLOADS} END;"
            )
            yield
    finally:
        stop_proxying(folder)


def stop_proxying(folder: Path) -> None:
    """Undoes `proxying` unless a server is up. A killed server or a copied folder leaves it on."""
    with closing(sqlite3.connect(folder / DATABASE, timeout=60)) as database, suppress(Timeout):
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'proxy'").fetchall():
            with FileLock(folder / _SERVED, blocking=False):
                database.executescript(
                    "UPDATE model_versions SET storage_location = source WHERE source LIKE '/%';"
                    "DROP TRIGGER IF EXISTS proxy;"
                )
