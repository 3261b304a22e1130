"""Groups images into scenes: by what the source declares, by video name and by perceptual hash."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from minefire.data.cache import ArrayCache
from minefire.data.perceptual_hash import (
    Groups,
    Hashes,
    group_near_duplicates,
    join,
    layout_similarity,
    palette_distance,
    similarity,
)
from minefire.data.reading.image_info import ImageInfo
from minefire.data.reading.source import SourceImage
from minefire.data.splitting.naming import read_names

Indices = NDArray[np.int64]

DECLARED_SIMILARITY = 0.75  # Overruling a source's declared scenes takes a closer match.
_GROUP_TABLE = np.dtype([("key", "S65"), ("group", np.int64)])

# img_41 and img_42 prove nothing by name. But where many such pairs are near-duplicates the series is
# video, and a lower threshold between its neighbours follows a moving camera.
_VIDEO_SHARE = 0.3
_NEIGHBOUR_GAP = 5
_NEIGHBOUR_SIMILARITY = 0.35
_NEIGHBOUR_LAYOUT = 0.55
_NEIGHBOUR_PALETTE = 4.5  # Grey levels. One in 200 pairs of unrelated photos is this close.
# An edited video comes back to a shot.
_RETURN_GAP = 100
_RETURN_SIMILARITY = 0.45


def _similar_neighbours(series: list[tuple[int, int]], hashes: Hashes, info: ImageInfo) -> Indices:
    numbers, images = np.array([number % 2**62 for number, _ in series]), np.array([at for _, at in series])
    links = []
    for step in range(1, _NEIGHBOUR_GAP + 1):
        near = numbers[step:] - numbers[:-step] <= _NEIGHBOUR_GAP
        pairs = np.stack([images[:-step], images[step:]], 1)[near]
        similar = np.einsum("nij,nij->n", hashes[pairs[:, 0]], hashes[pairs[:, 1]])
        duplicates = similar >= info["threshold"][pairs].max(axis=1)
        if step == 1 and duplicates.sum() <= _VIDEO_SHARE * len(pairs):
            return pairs[:0]
        layouts = layout_similarity(info["layout"][pairs[:, 0]], info["layout"][pairs[:, 1]])
        linked = (similar >= _NEIGHBOUR_SIMILARITY) | (layouts >= _NEIGHBOUR_LAYOUT)
        rest = ~linked & (numbers[step:] - numbers[:-step] == 1)[near]
        linked[rest] = palette_distance(*info["layout"][pairs[rest].T]) <= _NEIGHBOUR_PALETTE
        links.append(pairs[linked])
    for start in range(0, len(images), _RETURN_GAP):
        rows, columns = slice(start, start + _RETURN_GAP), slice(start, start + 2 * _RETURN_GAP)
        first, second = (hashes[images[part]].reshape(len(images[part]), -1) for part in (rows, columns))
        near = np.abs(numbers[rows, None] - numbers[columns]) <= _RETURN_GAP
        links.append(images[start + np.argwhere(np.triu(near & (first @ second.T >= _RETURN_SIMILARITY), 1))])
    return np.vstack(links)


class SceneFinder:
    """Groups any subset of the images into scenes."""

    def __init__(self, items: Sequence[SourceImage], info: ImageInfo) -> None:
        self._items, self._sha256 = items, info["sha256"]
        self._hashes = info["hash"].astype(np.float32)
        self._declared = np.array([item.declared_scene is not None for item in items], bool)
        self._thresholds = np.maximum(info["threshold"], self._declared * np.float32(DECLARED_SIMILARITY))
        self.names, originals, all_series = read_names(items)
        self._ties = [
            tuple(filter(None, (item.sha256, name, original)))
            for item, name, original in zip(items, self.names, originals, strict=True)
        ]
        links = [_similar_neighbours(series, self._hashes, info) for series in all_series if len(series) > 2]
        self._neighbours = np.vstack([np.zeros((0, 2), np.int64), *links])

    def group(self, members: Indices, cache_key: str | None = None) -> Groups:
        """The scene of each member. With a key, only images that are new under that key are compared."""
        if cache_key:
            groups = self._cached_groups(members, ArrayCache("duplicates", cache_key, _GROUP_TABLE))
        else:
            groups = group_near_duplicates(self._hashes[members], self._thresholds[members])
        first_with: dict[object, int] = {}
        tied = [
            (place, first)
            for place, member in enumerate(members.tolist())
            for tie in self._ties[member]
            if (first := first_with.setdefault(tie, place)) != place
        ]
        place_of = np.full(len(self._hashes), -1)
        place_of[members] = np.arange(len(members))
        neighbours = place_of[self._neighbours]
        links = np.vstack([np.array(tied, np.int64).reshape(-1, 2), neighbours[(neighbours >= 0).all(1)]])
        return join(groups, links[:, 0], links[:, 1])

    def _cached_groups(self, members: Indices, cache: ArrayCache) -> Groups:
        table = np.zeros(len(members), _GROUP_TABLE)
        table["key"] = np.char.add(self._sha256[members], np.where(self._declared[members], b"d", b""))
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
        table["group"][order] = group_near_duplicates(
            self._hashes[ordered], self._thresholds[ordered], known[settled]
        )
        cache.save(table)
        return np.array(table["group"], np.int64)

    def closest(self, image: int, among: Sequence[int]) -> int:
        return among[int(similarity(self._hashes[[image]], self._hashes[list(among)]).argmax())]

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
