"""The records' SQLite file."""

import logging
import sqlite3
import uuid
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from pydantic import ValidationError

from minefire.core.formats import refuse_newer_format
from minefire.edge.events.event import Record

FORMAT_VERSION = 1
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

log = logging.getLogger(__name__)


class DamagedError(Exception):
    """The file was unreadable and has been set aside. The next write starts a new one."""


def read_records(path: Path) -> tuple[list[Record], bool]:
    """All that can be read, oldest first, and whether the file was damaged and set aside."""
    records, damaged = [], False
    if not path.exists():
        return [], False
    try:
        with closing(sqlite3.connect(path)) as database:
            database.text_factory = bytes
            version = database.execute("PRAGMA user_version").fetchone()[0]
            refuse_newer_format(version, FORMAT_VERSION, path)
            for (body,) in database.execute("SELECT body FROM records ORDER BY rowid") if version else ():
                try:
                    records.append(Record.model_validate_json(body))
                except ValidationError:
                    damaged = True
    except sqlite3.DatabaseError as error:
        log.error("%s: %s", path, error)
        # A file that is only locked or out of reach keeps its events for the next start.
        damaged = damaged or error.sqlite_errorcode in (*_DAMAGE, sqlite3.SQLITE_ERROR)
    if damaged:
        _set_aside(path)
    return records, damaged


def write_records(path: Path, changed: Iterable[Record], dropped: Iterable[str]) -> None:
    """One transaction, on disk when this returns. SQLite's default journal stays readable on a full disk."""
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database, database:
            database.execute("BEGIN")
            database.execute("CREATE TABLE IF NOT EXISTS records (id TEXT PRIMARY KEY, body TEXT NOT NULL)")
            database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            database.executemany("DELETE FROM records WHERE id = ?", [(key,) for key in dropped])
            database.executemany(
                "INSERT INTO records VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body",
                [(record.event.id, record.model_dump_json()) for record in changed],
            )
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in _DAMAGE:
            raise
        _set_aside(path)
        raise DamagedError from error


def _set_aside(path: Path) -> None:
    aside = path.with_suffix(f".damaged-{uuid.uuid4().hex[:8]}")
    try:
        path.rename(aside)
    except OSError as error:
        log.error("%s is damaged and cannot be moved: %s", path, error.strerror)
    else:
        log.error("%s is damaged. It is kept as %s, and a new one is started.", path, aside.name)
