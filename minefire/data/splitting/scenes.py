"""Groups images into scenes: by what the source declares, by video name and by look."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from minefire.data.perceptual_hash import Groups, Looks, group_twins, join, layout_likeness, likeness
from minefire.data.reading.facts import Facts
from minefire.data.reading.source import Item
from minefire.data.splitting.naming import read_names
from minefire.data.stored import ArrayCache

Indices = NDArray[np.int64]

DECLARED_TWIN_LIKENESS = 0.75  # It takes a closer twin to overrule a source that states its scenes.
_TWINS = np.dtype([("key", "S65"), ("group", np.int64)])

# img_41 and img_42 prove nothing by name. But where many such pairs are twins, the series is video,
# and then its neighbours need less proof: that follows a moving camera.
_VIDEO_SHARE = 0.3
_NEIGHBOUR_GAP = 5
_NEIGHBOUR_LIKENESS = 0.35
_NEIGHBOUR_LAYOUT = 0.55


def _alike_neighbours(series: list[tuple[int, int]], looks: Looks, facts: Facts) -> Indices:
    numbers, images = np.array([number % 2**62 for number, _ in series]), np.array([at for _, at in series])
    links = []
    for step in range(1, _NEIGHBOUR_GAP + 1):
        pairs = np.stack([images[:-step], images[step:]], 1)[
            numbers[step:] - numbers[:-step] <= _NEIGHBOUR_GAP
        ]
        alike = np.einsum("nij,nij->n", looks[pairs[:, 0]], looks[pairs[:, 1]])
        twins = alike >= facts["twin_likeness"][pairs].max(axis=1)
        if step == 1 and twins.sum() <= _VIDEO_SHARE * len(pairs):
            return pairs[:0]
        layouts = layout_likeness(facts["layout"][pairs[:, 0]], facts["layout"][pairs[:, 1]])
        links.append(pairs[(alike >= _NEIGHBOUR_LIKENESS) | (layouts >= _NEIGHBOUR_LAYOUT)])
    return np.vstack(links)


class SceneFinder:
    def __init__(self, items: Sequence[Item], facts: Facts) -> None:
        self._items, self._hashes = items, facts["sha256"]
        self._looks = facts["look"].astype(np.float32)
        self._declared = np.array([item.declared_scene is not None for item in items], bool)
        self._needed = np.maximum(facts["twin_likeness"], self._declared * np.float32(DECLARED_TWIN_LIKENESS))
        self.names, originals, all_series = read_names(items)
        self._ties = [
            tuple(filter(None, (item.sha256, name, original)))
            for item, name, original in zip(items, self.names, originals, strict=True)
        ]
        links = [_alike_neighbours(series, self._looks, facts) for series in all_series if len(series) > 2]
        self._neighbours = np.vstack([np.zeros((0, 2), np.int64), *links])

    def group(self, members: Indices, cache_key: str | None = None) -> Groups:
        """The scene of each member. With a key, only images that are new under that key are compared."""
        if cache_key:
            groups = self._cached_twins(members, ArrayCache("twins", cache_key, _TWINS))
        else:
            groups = group_twins(self._looks[members], self._needed[members])
        first_with: dict[object, int] = {}
        tied = [
            (place, first)
            for place, member in enumerate(members.tolist())
            for tie in self._ties[member]
            if (first := first_with.setdefault(tie, place)) != place
        ]
        place_of = np.full(len(self._looks), -1)
        place_of[members] = np.arange(len(members))
        neighbours = place_of[self._neighbours]
        links = np.vstack([np.array(tied, np.int64).reshape(-1, 2), neighbours[(neighbours >= 0).all(1)]])
        return join(groups, links[:, 0], links[:, 1])

    def _cached_twins(self, members: Indices, cache: ArrayCache) -> Groups:
        table = np.zeros(len(members), _TWINS)
        table["key"] = np.char.add(self._hashes[members], np.where(self._declared[members], b"d", b""))
        keys, cached = table["key"].tolist(), cache.load()
        group_of = dict(cached.tolist())
        # An image that has gone may have been all that held its group together.
        broken = {group_of[key] for key in group_of.keys() - set(keys)}
        known = np.array([group_of.get(key, -1) for key in keys], np.int64)
        settled = (known >= 0) & ~np.isin(known, list(broken))
        if settled.all():
            return np.unique(known, return_inverse=True)[1]
        order = np.argsort(~settled, kind="stable")
        ordered = members[order]
        table["group"][order] = group_twins(self._looks[ordered], self._needed[ordered], known[settled])
        cache.save(table)
        return np.array(table["group"], np.int64)

    def closest(self, image: int, among: Sequence[int]) -> int:
        return among[int(likeness(self._looks[[image]], self._looks[list(among)]).argmax())]

    def name_scenes(self, scenes: Sequence[Sequence[int]]) -> dict[int, str]:
        """The name of each image's scene: that of its video or declared scene, or of its first image."""
        named: dict[int, str] = {}
        taken: set[str] = set()
        for scene in scenes:
            first = self._items[scene[0]]
            name = self.names[scene[0]]
            if name is None or name in taken:
                name = f"{first.source}/{first.name}"
            taken.add(name)
            named.update(dict.fromkeys(scene, name))
        return named
