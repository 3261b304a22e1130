"""Follows every node of a site, and keeps the archive up to date. The nodes do not depend on it."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.edge.events.event import ListedRecord, Query
from minefire.edge.page.web import NodeView
from minefire.edge.status import ModelStatus, NodeStatus, Problem
from minefire.edge.workers import Stop, Workers
from minefire.fleet.archive import Archive
from minefire.fleet.client import NodeClient, connect
from minefire.fleet.settings import FleetSettings
from minefire.fleet.status import HashOf, NodeReport
from minefire.runtime.locate import FOLLOWED_ALIAS

POLL_SECONDS = 0.5  # With the browser's own 0.5 s, an alarm shows within 2 s.
SILENT_AFTER = timedelta(seconds=8)
_MAX_OPEN_ALARMS = 500
_ARCHIVE_SECONDS = 10
_REGISTRY_SECONDS = 30


class FollowedNode:
    """One node. Its status and its events each have a thread, so that a long download delays no alarm."""

    def __init__(self, client: NodeClient, known: NodeReport, archive: Archive) -> None:
        self.client, self._archive = client, archive
        self.report = known.model_copy(update={"error": "Connecting."})
        self.has_news = threading.Event()
        self._open_alarms: dict[str, ListedRecord] = {}
        self._archive_error: str | None = None

    def poll_status(self, stop: Stop) -> None:
        while not stop.is_set():
            before = self.report
            try:
                status = self.client.status()
            except MinefireError as error:
                self.report = before.model_copy(update={"error": str(error)})
            else:
                self.report = NodeReport(name=before.name, status=status, last_contact=datetime.now(UTC))
                if before.error or not before.status or _situation(status) != _situation(before.status):
                    self.has_news.set()
            stop.wait(POLL_SECONDS)
        self.has_news.set()

    def copy_events(self, stop: Stop) -> None:
        name = self.report.name
        while not stop.is_set():
            self.has_news.clear()
            try:
                if not self.report.error:
                    self._archive.update(name, self.client)
                status = self.report.status
                if status and (status.alarms or status.ended_alarms):
                    records = self._archive.find(Query(state="open", limit=_MAX_OPEN_ALARMS), [name])
                    self._open_alarms = {record.event.id: record for record in records}
                else:
                    self._open_alarms = {}
                self._archive_error = None
            except MinefireError as error:
                self._archive_error = str(error)
            # A finished clip comes with no event.
            is_recording = any(record.clip == "recording" for record in self._open_alarms.values())
            self.has_news.wait(1 if is_recording and not self.report.error else _ARCHIVE_SECONDS)

    def view(self) -> NodeView:
        view = NodeView(**dict(self.report), records=self._open_alarms)
        if not view.error and view.last_contact and datetime.now(UTC) - view.last_contact > SILENT_AFTER:
            view.error = "It does not answer."
        if view.status and self._archive_error:
            warning = Problem(
                kind="archive", message=f"Its events are not being copied: {self._archive_error}"
            )
            view.status = view.status.model_copy(update={"warnings": [*view.status.warnings, warning]})
        return view


class Site:
    """The followed nodes, and the models that they should run."""

    def __init__(self, nodes: dict[str, FollowedNode], archive: Archive, model: str, hash_of: HashOf) -> None:
        self.nodes, self.archive, self._model, self._hash_of = nodes, archive, model, hash_of
        self._hashes: dict[tuple[str, str], str] = {}

    def views(self) -> list[NodeView]:
        views = [node.view() for node in self.nodes.values()]
        for view in views:
            if view.status and (expected := self._hashes.get(self._alias(view.status.model))):
                view.lags = view.status.model.bundle_hash != expected
        return views

    def poll_registry(self, stop: Stop) -> None:
        """Also at once when a node changes its model."""
        models: set[ModelStatus] = set()
        due = time.monotonic()
        while not stop.wait(POLL_SECONDS):
            running = {status.model for node in self.nodes.values() if (status := node.report.status)}
            if running == models and time.monotonic() < due:
                continue
            hashes = {}
            for alias in set(map(self._alias, running)):
                with suppress(MinefireError):  # The page then says that the model is not compared.
                    hashes[alias] = self._hash_of(*alias)
            self._hashes, models, due = hashes, running, time.monotonic() + _REGISTRY_SECONDS

    def _alias(self, model: ModelStatus) -> tuple[str, str]:
        """A node that follows a folder is compared with the champion."""
        followed = FOLLOWED_ALIAS.fullmatch(model.follows)
        return (followed[1], followed[2]) if followed else (self._model, "champion")


@contextmanager
def following(
    settings: FleetSettings, workspace: Path, model: str, hash_of: HashOf, workers: Workers
) -> Iterator[Site]:
    """`model` is the workspace's name in the registry. Stops `workers` at the end."""
    archive = Archive(workspace)
    known = archive.nodes()
    with ExitStack() as stack:
        nodes = {}
        for name in settings.nodes:
            client = stack.enter_context(connect(settings, name, workspace))
            nodes[name] = FollowedNode(client, known.get(name, NodeReport(name=name)), archive)
        stack.callback(workers.stop, 2)
        site = Site(nodes, archive, model, hash_of)
        for name, node in nodes.items():
            workers.start(f"status of {name}", node.poll_status)
            workers.start(f"events of {name}", node.copy_events)
        workers.start("registry", site.poll_registry)
        yield site


def _situation(status: NodeStatus) -> object:
    """The parts of a status whose change comes with an event."""
    mutes = [bool(camera.muted_seconds) for camera in status.cameras]
    return status.alarms, status.ended_alarms, len(status.faults), len(status.warnings), mutes, status.model
