"""Finds the scenes that a source's own split lets cross from one split to another."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from minefire.data.dataset import SPLITS, Split
from minefire.data.reading.source import SourceImage

MAX_LEFT_OUT = 0.1  # The share of a split that leaving out leaked scenes may cost


class Leak(NamedTuple):
    """A held-out image whose scene is also in an earlier split."""

    image: int  # Held out
    others: list[int]  # The images of its scene in train, or else in val


def find_leaks(items: Sequence[SourceImage], scenes: Sequence[Sequence[int]]) -> list[Leak]:
    leaks = []
    for scene in scenes:
        if len(scene) > 1:
            parts = [[index for index in scene if items[index].given_split == split] for split in SPLITS]
            others, *later = [part for part in parts if part] or [[]]
            leaks += [Leak(image, others) for part in later for image in part]
    return sorted(leaks)


def most_held_out(splits: set[Split | None]) -> Split | None:
    return next((split for split in reversed(SPLITS) if split in splits), None)


def sources_to_resplit(items: Sequence[SourceImage], scenes: Sequence[Sequence[int]]) -> set[str]:
    """Those whose leak is too large to mend by leaving images out."""
    sizes = Counter((item.source, item.given_split) for item in items)
    lost: Counter[tuple[str, Split | None]] = Counter()
    for scene in scenes:
        if len(scene) > 1:
            members = [items[index] for index in scene]
            kept = most_held_out({item.given_split for item in members})
            lost.update((i.source, i.given_split) for i in members if i.given_split not in (kept, None))
    return {source for (source, split), count in lost.items() if count > MAX_LEFT_OUT * sizes[source, split]}
