"""Downloads the alarms that operators marked. With nothing new, it touches no file."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from minefire.core.errors import MinefireError, TransientError
from minefire.data.frame_store import safe_name
from minefire.edge.events.event import ListedRecord, Verdict
from minefire.fleet.client import NodeClient, connect
from minefire.fleet.marks import Extent, covered_by_mark, recorded
from minefire.fleet.settings import FleetSettings
from minefire.fleet.state_file import StateFile
from minefire.fleet.storage import SampleStorage, sample_clip

COLLECTED_FILE = Path("state/fleet.json")
HELD_OUT_EVERY = 4  # Of a camera's false alarms, each fourth tests models and does not train them.

log = logging.getLogger(__name__)


@dataclass
class Collected:
    """What one run of `collect` added, removed and could not fetch."""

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


class _Sample(BaseModel):
    scene: str
    camera: str
    verdict: Verdict | None
    extent: Extent


class _CollectedEvents(StateFile):
    events: dict[str, _Sample] = {}


def collect(
    settings: FleetSettings, workspace: Path, classes: Sequence[str] = ("fire", "smoke")
) -> Collected:
    """A node that is down is listed in the result, and the others are still collected."""
    collector = _Collector(workspace, classes)
    for name in settings.nodes:
        try:
            with connect(settings, name, workspace) as node:
                collector.collect_from(name, node)
        except MinefireError as error:
            log.warning("%s: %s", name, error)
            collector.result.unreachable[name] = str(error)
    collector.import_reviews()
    return collector.result


def collected_scenes(workspace: Path) -> set[str]:
    """The names that collected frames and clips have been given."""
    return {sample.scene for sample in _CollectedEvents.load(workspace / COLLECTED_FILE).events.values()}


class _Collector:
    def __init__(self, workspace: Path, classes: Sequence[str]) -> None:
        self._file, self._storage = workspace / COLLECTED_FILE, SampleStorage(workspace, classes)
        self._collected = _CollectedEvents.load(self._file)
        self.result = Collected()

    def collect_from(self, name: str, node: NodeClient) -> None:
        alarms = node.alarms()
        for alarm in alarms:
            event, covered = alarm.event, covered_by_mark(alarm, alarms)
            known = self._collected.events.get(event.id)
            if known and known.extent and (known.verdict != alarm.verdict or known.extent > covered):
                self._storage.withdraw(known.scene)
                known.extent = Extent.NOTHING  # It stays listed, so that its scene keeps its name.
                self._collected.save(self._file)
                self.result.withdrawn += 1
            extent = min(covered, recorded(alarm))
            if extent <= (known.extent if known else Extent.NOTHING):
                continue
            camera = f"{safe_name(name)[:24]}-{safe_name(str(event.camera))[:24]}"
            scene = known.scene if known else f"{camera}-{event.time:%Y%m%dT%H%M%S}-{event.id[:8]}"
            entry = _Sample(scene=scene, camera=camera, verdict=alarm.verdict, extent=extent)
            try:
                self._download(node, alarm, entry, is_new=known is None)
            except TransientError:
                raise
            except MinefireError as error:
                log.warning("Skipped %s: %s", scene, error)
                self.result.skipped[scene] = str(error)
                continue
            self._collected.events[event.id] = entry
            self._collected.save(self._file)

    def import_reviews(self) -> None:
        for known in self._collected.events.values():
            if known.verdict == "true" and known.extent:
                self.result.reviewed += self._storage.import_review(known.scene)

    def _download(self, node: NodeClient, alarm: ListedRecord, entry: _Sample, is_new: bool) -> None:
        snapshot = node.snapshot(alarm.event.id)
        clip = node.clip(alarm.event.id) if entry.extent == Extent.CLIP else None
        frames = [snapshot, *(sample_clip(clip) if clip else ())]
        if entry.verdict == "true":
            self._storage.add_draft(entry.scene, snapshot, alarm.event.detections)
            self.result.drafts += 1
            if clip and not self._storage.is_reviewed(entry.scene):
                self._storage.add_clip(entry.scene, "fire", clip)
                self.result.clips += 1
        elif clip and is_new and self._is_turn_to_hold_out(entry.camera):
            self._storage.add_clip(entry.scene, "calm", clip)
            self.result.clips += 1
        else:
            self._storage.add_negatives(entry.scene, frames)
            self.result.negatives += len(frames)

    def _is_turn_to_hold_out(self, camera: str) -> bool:
        earlier = [known for known in self._collected.events.values() if known.camera == camera]
        return sum(known.verdict == "false" for known in earlier) % HELD_OUT_EVERY == HELD_OUT_EVERY - 1
