"""Brings home the alarms that operators marked. With nothing new, it touches no file."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from minefire.core.errors import MinefireError, TransientError
from minefire.data.frame_store import safe_name
from minefire.edge.events.event import ListedRecord, Verdict
from minefire.fleet.client import NodeClient, connect
from minefire.fleet.memory import Memory
from minefire.fleet.settings import FleetSettings
from minefire.fleet.shelves import Shelves, sample_clip
from minefire.fleet.vouching import Extent, recorded, vouched_for

LEDGER = Path("state/fleet.json")
HELD_OUT_EVERY = 4  # Of a camera's false alarms, each fourth tests models and does not train them.

log = logging.getLogger(__name__)


@dataclass
class Collected:
    negatives: int = 0  # Frames
    drafts: int = 0
    reviewed: int = 0
    clips: int = 0
    withdrawn: int = 0
    unreachable: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def summary(self) -> str:
        return (
            f"New negatives: {self.negatives}. Drafts to review: {self.drafts}. "
            f"Reviewed fires: {self.reviewed}. Clips for the gate: {self.clips}. Withdrawn: {self.withdrawn}."
        )


class _Taken(BaseModel):
    scene: str
    camera: str
    verdict: Verdict | None
    extent: Extent


class _Ledger(Memory):
    events: dict[str, _Taken] = {}


def collect(
    settings: FleetSettings, workspace: Path, classes: Sequence[str] = ("fire", "smoke")
) -> Collected:
    """A node that is down is listed in the result, and the others are still collected."""
    collector = _Collector(workspace, classes)
    for name, address in settings.nodes.items():
        try:
            with connect(address, settings.ca_file and workspace / settings.ca_file) as node:
                collector.visit(name, node)
        except MinefireError as error:
            log.warning("%s: %s", name, error)
            collector.result.unreachable[name] = str(error)
    collector.adopt_reviews()
    return collector.result


class _Collector:
    def __init__(self, workspace: Path, classes: Sequence[str]) -> None:
        self._file, self._shelves = workspace / LEDGER, Shelves(workspace, classes)
        self._ledger = _Ledger.load(self._file)
        self.result = Collected()

    def visit(self, name: str, node: NodeClient) -> None:
        alarms = node.alarms()
        for alarm in alarms:
            event, vouched = alarm.event, vouched_for(alarm, alarms)
            taken = self._ledger.events.get(event.id)
            if taken and taken.extent and (taken.verdict != alarm.verdict or taken.extent > vouched):
                self._shelves.withdraw(taken.scene)
                taken.extent = Extent.NOTHING  # It stays listed, so that its scene keeps its name.
                self._ledger.save(self._file)
                self.result.withdrawn += 1
            extent = min(vouched, recorded(alarm))
            if extent <= (taken.extent if taken else Extent.NOTHING):
                continue
            camera = f"{safe_name(name)[:24]}-{safe_name(str(event.camera))[:24]}"
            scene = taken.scene if taken else f"{camera}-{event.time:%Y%m%dT%H%M%S}-{event.id[:8]}"
            entry = _Taken(scene=scene, camera=camera, verdict=alarm.verdict, extent=extent)
            try:
                self._take(node, alarm, entry, is_new=taken is None)
            except TransientError:
                raise
            except MinefireError as error:
                log.warning("Skipped %s: %s", scene, error)
                self.result.skipped[scene] = str(error)
                continue
            self._ledger.events[event.id] = entry
            self._ledger.save(self._file)

    def adopt_reviews(self) -> None:
        for taken in self._ledger.events.values():
            if taken.verdict == "true" and taken.extent:
                self.result.reviewed += self._shelves.adopt_review(taken.scene)

    def _take(self, node: NodeClient, alarm: ListedRecord, entry: _Taken, is_new: bool) -> None:
        snapshot = node.snapshot(alarm.event.id)
        clip = node.clip(alarm.event.id) if entry.extent == Extent.CLIP else None
        frames = [snapshot, *(sample_clip(clip) if clip else ())]
        if entry.verdict == "true":
            self._shelves.add_draft(entry.scene, snapshot, alarm.event.detections)
            self.result.drafts += 1
            if clip and not self._shelves.is_reviewed(entry.scene):
                self._shelves.add_clip(entry.scene, "fire", clip)
                self.result.clips += 1
        elif clip and is_new and self._is_turn_to_hold_out(entry.camera):
            self._shelves.add_clip(entry.scene, "calm", clip)
            self.result.clips += 1
        else:
            self._shelves.add_negatives(entry.scene, frames)
            self.result.negatives += len(frames)

    def _is_turn_to_hold_out(self, camera: str) -> bool:
        earlier = [taken for taken in self._ledger.events.values() if taken.camera == camera]
        return sum(taken.verdict == "false" for taken in earlier) % HELD_OUT_EVERY == HELD_OUT_EVERY - 1
