"""Asks every node how it is, and remembers the last answer of those that are silent."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from minefire.core.errors import MinefireError
from minefire.edge.status import NodeStatus
from minefire.fleet.client import connect
from minefire.fleet.settings import FleetSettings
from minefire.fleet.state_file import StateFile
from minefire.runtime.locate import FOLLOWED_ALIAS

NODES_AT_ONCE = 32

HashOf = Callable[[str, str], str]  # The hash of the registry's bundle, from a model's name and an alias

log = logging.getLogger(__name__)


class NodeReport(BaseModel):
    """A node's latest known status, and whether it still answers."""

    name: str
    error: str | None = None  # Why it did not answer; `status` is then its last answer.
    last_contact: datetime | None = None
    status: NodeStatus | None = None
    lags: bool | None = None  # None if it follows a folder, or the registry cannot say

    @property
    def is_healthy(self) -> bool:
        return bool(not self.error and self.status and self.status.is_watching and not self.lags)


class _Contacts(StateFile):
    nodes: dict[str, NodeReport] = {}


def fleet_status(settings: FleetSettings, workspace: Path, hash_of: HashOf) -> list[NodeReport]:
    file = workspace / ".minefire/fleet-contacts.json"
    known = _Contacts.load(file).nodes

    def ask(name: str) -> NodeReport:
        try:
            with connect(settings, name, workspace) as node:
                return NodeReport(name=name, status=node.status(), last_contact=datetime.now(UTC))
        except MinefireError as error:
            return known.get(name, NodeReport(name=name)).model_copy(update={"error": str(error)})

    with ThreadPoolExecutor(NODES_AT_ONCE) as pool:
        reports = list(pool.map(ask, settings.nodes))
    _Contacts(nodes={report.name: report for report in reports}).save(file)
    models = [(report, report.status.model) for report in reports if report.status]
    expected = {
        follows: _expected_hash(follows, hash_of) for follows in {model.follows for _, model in models}
    }
    for report, model in models:
        report.lags = model.bundle_hash != expected[model.follows] if expected[model.follows] else None
    return reports


def _expected_hash(follows: str, hash_of: HashOf) -> str | None:
    alias = FOLLOWED_ALIAS.fullmatch(follows)
    try:
        return hash_of(alias[1], alias[2]) if alias else None
    except MinefireError as error:
        log.warning("Cannot tell which nodes lag behind %r: %s", follows, error)
        return None
