"""The records' SQLite file. Each call opens it anew, so a disk that comes back is used again."""

import json
import logging
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from minefire.core.formats import refuse_newer_format
from minefire.edge.events.event import AlarmState, Query, Record

FORMAT_VERSION = 2
MAX_PROBLEM_EVENTS = 100_000  # A camera that flaps for months must not fill the disk.
DISK_ERRORS = (sqlite3.Error, OSError)
_MAX_SALVAGED = 20_000
_DAY_SECONDS = 86_400
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

# `body` is the whole record. The other columns repeat the fields that are searched.
_COLUMNS = """(id TEXT PRIMARY KEY, number INTEGER, time REAL, type TEXT, camera TEXT, is_open INTEGER,
    needs_acknowledgement INTEGER, verdict TEXT, is_waiting INTEGER, body TEXT NOT NULL)"""
_VALUES = "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
_IS_ALARM = "type = 'alarm_started'"
_IS_IN_USE = "(is_open OR needs_acknowledgement OR is_waiting)"
_INDEXES = ("(number)", "(type, number)", "(camera, number)", f"(number) WHERE {_IS_IN_USE}")
_STATES: dict[AlarmState, str] = {
    "active": "is_open",
    "unacknowledged": "needs_acknowledgement",
    "open": "(is_open OR needs_acknowledgement)",
    "closed": "NOT (is_open OR needs_acknowledgement)",
    "true": "verdict = 'true'",
    "false": "verdict = 'false'",
    "unmarked": "verdict IS NULL",
}

log = logging.getLogger(__name__)


class DamagedError(Exception):
    """The file is not a sound database of records."""


class Database:
    """Raises DamagedError, or one of DISK_ERRORS if the file is only locked, full or out of reach."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def load(self) -> tuple[list[Record], int, int]:
        """The open and the undelivered records, the last number, and the count of ended alarms that need
        acknowledgement. A version 1 file gives all its records.
        """
        with self._reading() as (database, version):
            if version == 1:
                records = _upgraded(database)
                return records, max((record.number for record in records), default=0), 0
            rows = database.execute(
                f"SELECT body FROM records WHERE {_IS_IN_USE} AND (is_open OR is_waiting) ORDER BY number"
            )
            [last] = database.execute("SELECT coalesce(max(number), 0) FROM records").fetchone()
            [ended] = database.execute(
                f"SELECT count(*) FROM records WHERE {_IS_IN_USE} AND needs_acknowledgement AND NOT is_open"
            ).fetchone()
            return _parsed(rows), last, ended

    def find(self, query: Query, unsaved: Iterable[Record]) -> list[Record]:
        """Oldest first. `unsaved` records take the place of their stored versions."""
        where, values = _conditions(query)
        with self._reading() as (database, version):
            database.execute(f"CREATE TEMP TABLE unsaved {_COLUMNS}")
            database.executemany(f"INSERT INTO unsaved {_VALUES}", map(_row, unsaved))
            select = f"SELECT body, number FROM unsaved WHERE {where}"
            if version == 1:
                database.executemany(
                    f"INSERT OR IGNORE INTO unsaved {_VALUES}", map(_row, _upgraded(database))
                )
            else:
                select += f""" UNION ALL SELECT body, number FROM records
                    WHERE {where} AND id NOT IN (SELECT id FROM unsaved)"""
            order = "DESC" if query.after is None else "ASC"
            rows = database.execute(f"{select} ORDER BY number {order} LIMIT :limit", values).fetchall()
            database.rollback()  # Frees the file for the writer before the slow part.
            return sorted(_parsed(rows), key=lambda record: record.number)

    def write(self, records: Iterable[Record]) -> None:
        """One transaction, on disk when this returns."""
        with self._writing() as database:
            database.executemany(f"INSERT OR REPLACE INTO records {_VALUES}", map(_row, records))

    def prune(self, now: datetime, days: float) -> None:
        """Deletes finished records older than `days`.

        The clock may be wrong. So a call deletes at most a day's records, and none that came after a
        recent one.
        """
        with self._writing() as database:
            database.execute(
                f"""DELETE FROM records WHERE NOT {_IS_IN_USE} AND time < :cutoff
                AND time < (SELECT min(time) FROM records WHERE NOT {_IS_IN_USE} AND number < (
                    SELECT min(number) FROM records WHERE time BETWEEN :cutoff AND :now)) + {_DAY_SECONDS}
                AND number < (SELECT min(number) FROM records WHERE time BETWEEN :cutoff AND :now)""",
                {"now": now.timestamp(), "cutoff": now.timestamp() - days * _DAY_SECONDS},
            )
            database.execute(
                f"""DELETE FROM records WHERE id IN (SELECT id FROM records WHERE NOT {_IS_IN_USE}
                AND (type GLOB 'fault_*' OR type GLOB 'warning_*') ORDER BY number DESC LIMIT -1 OFFSET ?)""",
                [MAX_PROBLEM_EVENTS],
            )

    def set_aside(self) -> list[Record]:
        """Renames a damaged file, and returns the newest records that can still be read, oldest first."""
        records = []
        with suppress(DamagedError, *DISK_ERRORS), self._reading() as (database, version):
            rows = database.execute(
                f"SELECT body, rowid FROM records ORDER BY rowid DESC LIMIT {_MAX_SALVAGED}"
            )
            for body, row_id in rows:
                with suppress(ValidationError):
                    records.append(
                        _upgrade(body, row_id) if version == 1 else Record.model_validate_json(body)
                    )
        aside = self.path.with_suffix(f".damaged-{uuid.uuid4().hex[:8]}")
        try:
            self.path.rename(aside)
        except OSError as error:
            log.error("%s is damaged and cannot be moved: %s", self.path, error.strerror)
        else:
            log.error("%s is damaged. It is kept as %s, and a new one is started.", self.path, aside.name)
        return sorted(records, key=lambda record: record.number)

    @contextmanager
    def _reading(self) -> Iterator[tuple[sqlite3.Connection, int]]:
        with self._connection(self.path if self.path.exists() else ":memory:") as (database, version):
            if not version:
                database.execute(f"CREATE TEMP TABLE records {_COLUMNS}")
            yield database, version

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """Upgrades version 1 in the same transaction. The default journal stays readable on a full disk."""
        with self._connection(self.path) as (database, version), database:
            if version < FORMAT_VERSION:
                earlier = _upgraded(database) if version else []
                database.execute("DROP TABLE IF EXISTS records")
                database.execute(f"CREATE TABLE records {_COLUMNS}")
                for number, index in enumerate(_INDEXES):
                    database.execute(f"CREATE INDEX records_{number} ON records {index}")
                database.executemany(f"INSERT INTO records {_VALUES}", map(_row, earlier))
                database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield database

    @contextmanager
    def _connection(self, path: Path | str) -> Iterator[tuple[sqlite3.Connection, int]]:
        try:
            with closing(sqlite3.connect(path, timeout=1)) as database:
                database.text_factory = bytes
                database.execute("PRAGMA temp_store = MEMORY")
                database.execute("BEGIN")
                [version] = database.execute("PRAGMA user_version").fetchone()
                refuse_newer_format(version, FORMAT_VERSION, self.path)
                yield database, version
        except ValidationError as error:
            raise DamagedError from error
        except sqlite3.DatabaseError as error:
            if getattr(error, "sqlite_errorcode", None) in _DAMAGE:
                raise DamagedError from error
            raise


def _row(record: Record) -> tuple[Any, ...]:
    event = record.event
    state = (record.is_open, record.needs_acknowledgement, record.verdict, bool(record.waiting))
    return (
        event.id,
        record.number,
        event.time.timestamp(),
        event.type,
        event.camera,
        *state,
        record.model_dump_json(),
    )


def _parsed(rows: Iterable[tuple[Any, ...]]) -> list[Record]:
    return [Record.model_validate_json(body) for body, *_ in rows]


def _upgraded(database: sqlite3.Connection) -> list[Record]:
    return [_upgrade(*row) for row in database.execute("SELECT body, rowid FROM records ORDER BY rowid")]


def _upgrade(body: bytes, number: int) -> Record:
    """Version 1 closed an alarm when it ended. Those stay closed, or an upgrade would sound them all."""
    record = Record.model_validate_json(body)
    record.number = number
    record.needs_acknowledgement = record.is_alarm and record.is_open and not record.acknowledged
    return record


def _conditions(query: Query) -> tuple[str, dict[str, Any]]:
    values = dict(query) | {
        "ids": None if query.ids is None else json.dumps(query.ids),
        "since": query.since and query.since.timestamp(),
        "until": query.until and query.until.timestamp(),
        "limit": -1 if query.limit is None else query.limit,
    }
    by_value = {
        "ids": "id IN (SELECT value FROM json_each(:ids))",
        "camera": "camera = :camera",
        "since": "time >= :since",
        "until": "time < :until",
        "before": "number < :before",
        "after": "number > :after",
    }
    conditions = [condition for name, condition in by_value.items() if values[name] is not None]
    if query.alarms_only or query.state:
        conditions.append(_IS_ALARM)
    if query.state:
        conditions.append(_STATES[query.state])
    return " AND ".join(conditions) or "TRUE", values
