"""Finds the scenes that a source's own split lets cross from one split to another."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from minefire.data.dataset import SPLITS, Split
from minefire.data.reading.source import Item

MAX_LEFT_OUT = 0.1  # The share of a split that leaving out twins may cost


class Leak(NamedTuple):
    image: int  # Held out
    twins: list[int]  # The images of its scene in an earlier split: train if there are any, or else val


def find_leaks(items: Sequence[Item], scenes: Sequence[Sequence[int]]) -> list[Leak]:
    leaks = []
    for scene in scenes:
        if len(scene) > 1:
            parts = [[index for index in scene if items[index].given_split == split] for split in SPLITS]
            twins, *later = [part for part in parts if part] or [[]]
            leaks += [Leak(image, twins) for part in later for image in part]
    return sorted(leaks)


def most_held_out(splits: set[Split | None]) -> Split | None:
    return next((split for split in reversed(SPLITS) if split in splits), None)


def sources_to_resplit(items: Sequence[Item], scenes: Sequence[Sequence[int]]) -> set[str]:
    """Those whose leak is too large to mend by leaving out the twins."""
    sizes = Counter((item.source, item.given_split) for item in items)
    lost: Counter[tuple[str, Split | None]] = Counter()
    for scene in scenes:
        if len(scene) > 1:
            members = [items[index] for index in scene]
            kept = most_held_out({item.given_split for item in members})
            lost.update((i.source, i.given_split) for i in members if i.given_split not in (kept, None))
    return {source for (source, split), count in lost.items() if count > MAX_LEFT_OUT * sizes[source, split]}
