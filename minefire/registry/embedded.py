"""The store that needs no server. It has MLflow's default names, so `mlflow ui` finds it too."""

import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from sqlalchemy.exc import DBAPIError

from minefire.core.errors import MinefireError
from minefire.core.files import atomic_file

DATABASE = "mlflow.db"
ARTIFACTS = "mlartifacts"
MOVED = "mlflow.db.moved"  # Holds the address of the server that has taken over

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
