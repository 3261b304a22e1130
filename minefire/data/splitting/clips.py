"""Gives each scene of clips one split, for good."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace

from minefire.core.errors import MinefireError
from minefire.data.clips import CLIP_TABLE, Clip
from minefire.data.dataset import SPLITS, Split
from minefire.data.settings import SplitShares
from minefire.data.splitting.splits import SplitRecord


def split_clips(clips: Mapping[str, Clip], shares: SplitShares, record: SplitRecord) -> dict[str, Clip]:
    """`clips` are keyed by SHA-256. Brings `record` up to date.

    A scene goes where its folder or row says, or else where the record says, or else to the split
    that is furthest behind its share of that kind of clip.
    """
    scenes: dict[str, dict[str, Clip]] = defaultdict(dict)
    for sha256, clip in sorted(clips.items()):
        scenes[clip.scene][sha256] = clip
    splits = {name: _settled_split(name, scene, record) for name, scene in scenes.items()}
    held = Counter((splits[clip.scene], clip.kind) for clip in clips.values())
    for name, scene in sorted(scenes.items(), key=lambda pair: -len(pair[1])):
        if (split := splits[name]) is None:
            kinds = [clip.kind for clip in scene.values()]
            split = min(SPLITS, key=lambda s: sum(held[s, kind] + 0.5 for kind in kinds) / getattr(shares, s))
            held.update((split, kind) for kind in kinds)
        record.scenes[name] = split
        record.images.update(dict.fromkeys(scene, split))
    return {sha256: replace(clip, split=record.images[sha256]) for sha256, clip in clips.items()}


def _settled_split(name: str, scene: Mapping[str, Clip], record: SplitRecord) -> Split | None:
    declared = {clip.split: clip for clip in scene.values() if clip.split}
    recorded = {record.images[sha256]: clip for sha256, clip in scene.items() if sha256 in record.images}
    if len(splits := declared or recorded) > 1:
        places = " and ".join(f"{clip.path} is in {split}" for split, clip in splits.items())
        raise MinefireError(
            f"The scene {name!r} is in two splits: {places}. "
            f"Give its clips one split, by folder or in {CLIP_TABLE}."
        )
    return next(iter(splits), record.scenes.get(name))
