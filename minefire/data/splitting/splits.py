"""Gives each scene one split.

A scene goes where the record says, or else where its source put it, or else where it is needed.
An image that cannot follow its scene without contaminating a held-out split is left out.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from minefire.data.dataset import SPLITS, Split
from minefire.data.documents import load_document, save_document
from minefire.data.perceptual_hash import Groups
from minefire.data.reading.source import SourceImage
from minefire.data.settings import SplitShares
from minefire.data.splitting.leaks import find_leaks, most_held_out, sources_to_resplit
from minefire.data.splitting.scenes import Indices, SceneFinder
from minefire.data.splitting.stratify import stratify

RECORD_NAME = "splits.json"


@dataclass
class SplitRecord:
    """Each image's split. Entries are never removed, so an image that comes back returns to its split."""

    images: dict[str, Split] = field(default_factory=dict)  # By SHA-256
    scenes: dict[str, Split] = field(default_factory=dict)  # By the name of the video or declared scene
    bridges: set[str] = field(default_factory=set)  # Near-duplicates of scenes in two splits

    @classmethod
    def load(cls, state: Path | None) -> "SplitRecord":
        if state is None or not (state / RECORD_NAME).exists():
            return cls()
        document = load_document(state / RECORD_NAME)
        return cls(document["images"], document["scenes"], set(document["bridges"]))

    def save(self, state: Path) -> None:
        save_document(state / RECORD_NAME, vars(self) | {"bridges": sorted(self.bridges)})


def members_of(images: Indices, groups: Groups) -> list[list[int]]:
    scenes = defaultdict(list)
    for image, group in zip(images.tolist(), groups.tolist(), strict=True):
        scenes[group].append(image)
    return list(scenes.values())


class Splitter:
    """Fills `splits`, which holds None for an image that is left out, and brings `record` up to date."""

    def __init__(
        self, items: Sequence[SourceImage], finder: SceneFinder, record: SplitRecord, cache_key: str
    ) -> None:
        self._items, self._finder, self._record = items, finder, record
        self._recorded = [record.images.get(item.sha256) for item in items]
        usable = np.flatnonzero([item.sha256 not in record.bridges for item in items])
        found = members_of(usable, finder.group(usable, cache_key))
        self.scenes = [part for scene in found for part in self._without_bridges(scene, self._recorded)]
        self.leaks = find_leaks(items, self.scenes)
        self.resplit = sources_to_resplit(items, self.scenes)
        self._requested = [None if item.source in self.resplit else item.given_split for item in items]
        self.scenes = [part for scene in self.scenes for part in self._keeping_held_out_whole(scene)]
        self.splits: list[Split | None] = [None] * len(items)
        self.notes: list[str] = []

    def _keeping_held_out_whole(self, scene: list[int]) -> list[list[int]]:
        """A val and a test image may be tied only by train images, which are left out anyway."""
        if len(scene) < 3 or any(self._recorded[image] for image in scene):
            return [scene]
        held_out = {
            image: None if self._requested[image] == "train" else self._requested[image] for image in scene
        }
        return self._without_bridges(scene, held_out)

    def _without_bridges(
        self, scene: list[int], settled: Sequence[Split | None] | Mapping[int, Split | None]
    ) -> list[list[int]]:
        """Cuts a scene apart where new images have joined old scenes of different splits."""
        splits = {settled[image] for image in scene} - {None}
        if len(splits) < 2:
            return [scene]
        new = [image for image in scene if not settled[image]]
        reached = np.zeros(len(new), np.int64)
        for split in splits:
            old = [image for image in scene if settled[image] == split]
            groups = self._finder.group(np.array(new + old))
            reached += np.isin(groups[: len(new)], groups[len(new) :])
        bridges = {image for image, count in zip(new, reached, strict=True) if count > 1}
        self._record.bridges.update(self._items[image].sha256 for image in bridges)
        rest = np.array([image for image in scene if image not in bridges])
        return members_of(rest, self._finder.group(rest))

    def assign(self, shares: SplitShares) -> None:
        recorded = [self._recorded_split(scene) for scene in self.scenes]
        requested = [most_held_out({self._requested[image] for image in scene}) for scene in self.scenes]
        claimed = {*recorded, *requested} - {None}
        if requested.count(None) == 0 and "train" not in claimed:
            self.notes.append("No source has a train split, so all images were split by scene.")
            self._requested, requested = [None] * len(self._items), [None] * len(self.scenes)
        targets = [old or request for old, request in zip(recorded, requested, strict=True)]
        train_only = [any(self._items[image].train_only for image in scene) for scene in self.scenes]
        for at in np.flatnonzero(train_only):
            targets[at] = targets[at] or "train"
        ratio: dict[Split, float] = {split: getattr(shares, split) for split in SPLITS}
        missing = {split: ratio[split] for split in SPLITS[1:] if split not in claimed}
        spare = [at for at, request in enumerate(requested) if request == "train" and not recorded[at]]
        spare = [at for at in spare if not train_only[at]]
        free = [at for at, target in enumerate(targets) if not target]
        if missing and self._size(spare) > self._size(free):
            self.notes.append(f"No source has a {' or '.join(missing)} split, so train gave up whole scenes.")
            self._stratify(spare, targets, {"train": 1 - sum(missing.values()), **missing})
            for image in (image for at in spare for image in self.scenes[at]):
                self._requested[image] = None
        self._stratify(free, targets, ratio)
        self._place(targets)

    def _size(self, scenes: list[int]) -> int:
        return sum(len(self.scenes[at]) for at in scenes)

    def _recorded_split(self, scene: list[int]) -> Split | None:
        return most_held_out({self._recorded[image] for image in scene}) or most_held_out(
            {self._record.scenes.get(self._finder.names[image] or "") for image in scene}
        )

    def _stratify(self, free: list[int], targets: list[Split | None], shares: dict[Split, float]) -> None:
        placed: dict[Split, list[SourceImage]] = defaultdict(list)
        unplaced = set(free)
        for at, target in enumerate(targets):
            if target and at not in unplaced:
                placed[target] += [self._items[image] for image in self.scenes[at]]
        scenes = [[self._items[image] for image in self.scenes[at]] for at in free]
        for at, split in zip(free, stratify(scenes, placed, shares), strict=True):
            targets[at] = split

    def _claim(self, image: int, is_copy: bool) -> Split | None:
        """The split that an image belongs in, whatever its scene's is."""
        item, requested, recorded = self._items[image], self._requested[image], self._recorded[image]
        if item.model_labelled:
            return "train"
        if is_copy and requested:  # The record goes by content, so it speaks of the original.
            return requested
        return recorded or requested or ("train" if item.false_alarm else None)

    def _place(self, targets: list[Split | None]) -> None:
        outcomes: Counter[str] = Counter()
        for scene, target in zip(self.scenes, targets, strict=True):
            assert target is not None
            belonging = {self._items[image].sha256 for image in scene if self._requested[image] == target}
            for image in scene:
                item = self._items[image]
                claim = self._claim(image, is_copy=item.sha256 in belonging)
                if target != "train" and claim not in (target, None):
                    kind = "model-labelled" if item.model_labelled else claim
                    outcomes[f"Left out {{:,}} {kind} images whose scene is in {target}."] += 1
                    continue
                if self._requested[image] not in (target, None):
                    outcomes[f"Overruled the source for {{:,}} images: their scene stays in {target}."] += 1
                self.splits[image] = self._record.images[item.sha256] = target
                if name := self._finder.names[image]:
                    self._record.scenes[name] = target
        if bridges := sum(item.sha256 in self._record.bridges for item in self._items):
            outcomes["Left out {:,} images that join scenes of two splits."] = bridges
        self.notes += [outcome.format(count) for outcome, count in outcomes.items()]
