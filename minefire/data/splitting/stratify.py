"""Assigns whole scenes to the splits, so that each gets its share of every kind of image."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from minefire.data.dataset import Split
from minefire.data.reading.source import SourceImage

Scene = Sequence[SourceImage]
Strata = Counter[tuple[object, ...]]

ILLUMINATION_STEPS = (0.2, 0.45)  # Mean grey levels between dark, dim and bright


def _strata(scene: Scene) -> Strata:
    return Counter(
        stratum
        for item in scene
        for stratum in (
            (item.source,),
            (item.source, frozenset(item.class_ids)),
            (item.source, bisect(ILLUMINATION_STEPS, item.brightness)),
        )
    )


def stratify(
    scenes: Sequence[Scene], placed: Mapping[Split, Scene], shares: Mapping[Split, float]
) -> list[Split]:
    """A split for each scene, given the images that are `placed` already.

    Largest first, each scene goes where its strata are furthest behind their share
    (the Sainte-Laguë rule). The result depends on the images' content, not on their names or order.
    """
    if not scenes:
        return []
    held: dict[Split, Strata] = {split: _strata(placed.get(split, ())) for split in shares}
    totals = sum(held.values(), _strata([item for scene in scenes for item in scene]))
    order = sorted(range(len(scenes)), key=lambda at: (-len(scenes[at]), min(i.sha256 for i in scenes[at])))
    assigned: list[Split] = ["train"] * len(scenes)
    for at in order:
        strata = _strata(scenes[at])
        fullness = {
            split: sum(n * (held[split][key] + n / 2) / totals[key] ** 2 for key, n in strata.items()) / share
            for split, share in shares.items()
        }
        assigned[at] = min(fullness, key=fullness.__getitem__)
        held[assigned[at]].update(strata)
    _cover_classes(scenes, assigned, order[::-1], {split: placed.get(split, ()) for split in shares})
    return assigned


def _cover_classes(
    scenes: Sequence[Scene], assigned: list[Split], smallest_first: list[int], placed: Mapping[Split, Scene]
) -> None:
    """With few scenes, shares alone can leave a split without a class that another has to spare."""
    classes = [{class_id for item in scene for class_id in item.class_ids} for scene in scenes]
    holders: dict[Split, Counter[int]] = defaultdict(Counter)
    for split, items in placed.items():
        holders[split].update({class_id for item in items for class_id in item.class_ids})
    for split, shown in zip(assigned, classes, strict=True):
        holders[split].update(shown)
    for split in placed:
        for at in smallest_first:
            is_needed = any(not holders[split][class_id] for class_id in classes[at])
            if is_needed and all(holders[assigned[at]][class_id] > 1 for class_id in classes[at]):
                holders[assigned[at]].subtract(classes[at])
                holders[split].update(classes[at])
                assigned[at] = split
