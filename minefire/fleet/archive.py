"""The workspace's copy of every node's events, in SQLite. Nothing is ever removed from it."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.core.formats import refuse_newer_format
from minefire.edge.events.event import ListedRecord, Query
from minefire.edge.page.web import MAX_RECORDS
from minefire.fleet.client import NodeClient
from minefire.fleet.status import NodeReport

ARCHIVE = Path("state/fleet-events.db")
FORMAT_VERSION = 1
_FIRST_PAGE = 20

_IS_RECORDING = "json_extract(body, '$.clip') = 'recording'"
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS records (
    node TEXT, id TEXT, time REAL, type TEXT, camera TEXT, body TEXT, PRIMARY KEY (node, id));
CREATE INDEX IF NOT EXISTS by_time ON records (time);
CREATE INDEX IF NOT EXISTS by_type ON records (type, time);
CREATE INDEX IF NOT EXISTS recording ON records (node, id) WHERE {_IS_RECORDING};
CREATE TABLE IF NOT EXISTS nodes (name TEXT PRIMARY KEY, body TEXT);
PRAGMA user_version = {FORMAT_VERSION};
"""
_ACTIVE = "json_extract(body, '$.is_open')"
# Older nodes have no `needs_acknowledgement`.
_UNACKNOWLEDGED = f"""(json_extract(body, '$.needs_acknowledgement')
    OR {_ACTIVE} AND NOT json_extract(body, '$.acknowledged'))"""
_VERDICT = "json_extract(body, '$.verdict')"
_STATES = {
    "active": _ACTIVE,
    "unacknowledged": _UNACKNOWLEDGED,
    "open": f"({_ACTIVE} OR {_UNACKNOWLEDGED})",
    "closed": f"NOT ({_ACTIVE} OR {_UNACKNOWLEDGED})",
    "true": f"{_VERDICT} = 'true'",
    "false": f"{_VERDICT} = 'false'",
    "unmarked": f"{_VERDICT} IS NULL",
}


class ArchivedRecord(ListedRecord):
    """A record, with the name that its node has in params.yaml."""

    node: str


class Archive:
    """Safe to use from several threads and processes."""

    def __init__(self, workspace: Path) -> None:
        self._file = workspace / ARCHIVE
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with self._open() as database:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            refuse_newer_format(version, FORMAT_VERSION, self._file)
            database.executescript(_SCHEMA)

    def update(self, name: str, node: NodeClient) -> None:
        """Copies what is new or has changed, in one transaction, so that the copy never has a gap."""
        complete_until = datetime.now(UTC)
        report = NodeReport(name=name, status=node.status(), last_contact=complete_until)
        rows = [
            (name, event.id, event.time.timestamp(), event.type, event.camera, archived.model_dump_json())
            for record in self._download(name, node)[::-1]
            for event, archived in [(record.event, ArchivedRecord(**dict(record), node=name))]
        ]
        with self._open() as database:
            database.executemany(
                "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?) "
                "ON CONFLICT DO UPDATE SET body = excluded.body WHERE body != excluded.body",
                rows,
            )
            database.execute("REPLACE INTO nodes VALUES (?, ?)", (name, report.model_dump_json()))

    def nodes(self) -> dict[str, NodeReport]:
        """Each node as it was at its last update. Its events are complete up to its `last_contact`."""
        with self._open() as database:
            rows = database.execute("SELECT name, body FROM nodes ORDER BY name").fetchall()
        return {name: NodeReport.model_validate_json(body) for name, body in rows}

    def find(self, query: Query, nodes: Sequence[str]) -> list[ArchivedRecord]:
        """Newest first. Records are not numbered across nodes, so `before` and `after` do not apply."""
        terms = {
            "type = ?": "alarm_started" if query.alarms_only or query.state else None,
            "camera = ?": query.camera,
            "time >= ?": query.since and query.since.timestamp(),
            "time < ?": query.until and query.until.timestamp(),
        }
        given = {term: value for term, value in terms.items() if value is not None}
        # The plus makes SQLite walk an index by time, and not sort all of the nodes' records.
        conditions = [
            *given,
            f"+node IN ({', '.join('?' * len(nodes))})",
            _STATES.get(query.state or "", "1"),
        ]
        with self._open() as database:
            rows = database.execute(
                f"SELECT body FROM records WHERE {' AND '.join(conditions)} ORDER BY time DESC LIMIT ?",
                [*given.values(), *nodes, -1 if query.limit is None else query.limit],
            )
            return [ArchivedRecord.model_validate_json(body) for (body,) in rows]

    def history(self, name: str) -> list[ArchivedRecord]:
        """All of a node's records, in the order in which they happened, whatever its clock said."""
        with self._open() as database:
            rows = database.execute("SELECT body FROM records WHERE node = ? ORDER BY rowid", (name,))
            return [ArchivedRecord.model_validate_json(body) for (body,) in rows]

    def _download(self, name: str, node: NodeClient) -> list[ListedRecord]:
        """Newest first, back to a record that is here already, and to each that may have changed."""
        found: dict[str, ListedRecord] = {}
        with self._open() as database:  # A finished clip comes with no event.
            rows = database.execute(f"SELECT id FROM records WHERE node = ? AND {_IS_RECORDING}", (name,))
            changed = {key for (key,) in rows}
        limit, before, has_caught_up = _FIRST_PAGE, None, False
        while True:
            page = node.records("events", limit, before)
            fresh = {record.event.id: record for record in page if record.event.id not in found}
            found |= fresh
            with self._open() as database:
                for key, record in fresh.items():
                    if database.execute(
                        "SELECT 1 FROM records WHERE node = ? AND id = ?", (name, key)
                    ).fetchone():
                        has_caught_up = True
                    elif record.event.refers_to:
                        changed.add(record.event.refers_to)
            if len(page) < limit or not fresh or (has_caught_up and changed <= found.keys()):
                return list(found.values())
            limit, before = min(limit * 4, MAX_RECORDS), page[-1].number

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._file, timeout=60)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise MinefireError(f"{self._file}: {error}") from None
