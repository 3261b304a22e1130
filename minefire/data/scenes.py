"""Groups images into scenes: by what the source declares, by video name and by look."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from minefire.data.facts import Facts
from minefire.data.listing import stem
from minefire.data.looks import TWIN_LIKENESS, Groups, group_twins, join, likeness
from minefire.data.source import Item
from minefire.data.stored import ArrayCache

Indices = NDArray[np.int64]

DECLARED_TWIN_LIKENESS = 0.75  # It takes a closer twin to overrule a source that states its scenes.
NEIGHBOUR_LIKENESS = 0.3  # img_41 and img_42 prove nothing by name, but need less proof by look.
_NEIGHBOUR_GAP = 3

_ROBOFLOW = re.compile(r"(.*?)(?:_(?:jpe?g|png|bmp|webp))*\.rf\.[0-9a-z]+")
_VIDEO = re.compile(
    r"(.+[._](?:mp4|avi|mov|mkv|wmv|webm|m4v|mpe?g|flv))[-_#].*\d"  # pit_mp4-12, pit.mp4_000012
    r"|(.+?)[-_ .]+frame[-_ ]?\d+$"  # pit_frame_0012
    r"|((?:.*[-_ ])?(?:video|vid|clip|seq)[-_ ]?\d+)[-_ ]\D{0,5}\d+$"  # video3_0012
)
_GENERIC = re.compile(r"train|val|valid|test|img|image|video|fire|smoke|flame")
_NUMBERED = re.compile(r"(.*\D|)(\d{1,9})")
_TWINS = np.dtype([("key", "S65"), ("group", np.int64)])


def video_of(name: str) -> str | None:
    """The video that a frame's name points to."""
    match = _VIDEO.match(name)
    video = match[match.lastindex or 0] if match else None
    return None if video is None or _GENERIC.fullmatch(video) else video


class SceneFinder:
    def __init__(self, items: Sequence[Item], facts: Facts) -> None:
        self._items = items
        self.looks = facts["look"].astype(np.float32)
        self.names: list[str | None] = []  # Of the declared scene or the video, if there is one
        self._declared = np.array([item.declared_scene is not None for item in items], bool)
        self._needed = np.maximum(facts["twin_likeness"], self._declared * np.float32(DECLARED_TWIN_LIKENESS))
        self._hashes = facts["sha256"]
        self._ties: list[tuple[object, ...]] = []
        numbered = []
        for index, item in enumerate(items):
            name = stem(item.name).lower()
            exported = _ROBOFLOW.fullmatch(name) if ".rf." in name else None
            name = exported[1] if exported else name
            scene = item.declared_scene or video_of(name)
            self.names.append(scene and f"{item.source}/{scene}")
            # Roboflow's augmented copies keep their original's name, and its split.
            original = exported and not scene and (item.source, item.given_split, name)
            self._ties.append(tuple(filter(None, (item.sha256, self.names[-1], original))))
            if not scene and (count := _NUMBERED.fullmatch(name)):
                numbered.append((item.source, count[1], int(count[2]), index))
        self._neighbours = self._alike_neighbours(sorted(numbered))

    def _alike_neighbours(self, numbered: list[tuple[str, str, int, int]]) -> Indices:
        pairs = np.array(
            [(a[3], b[3]) for a, b in pairwise(numbered) if a[:2] == b[:2] and b[2] - a[2] <= _NEIGHBOUR_GAP],
            np.int64,
        ).reshape(-1, 2)
        alike = np.einsum("nij,nij->n", self.looks[pairs[:, 0]], self.looks[pairs[:, 1]])
        doubt = self._needed[pairs].max(axis=1, initial=0) - TWIN_LIKENESS
        return pairs[alike >= NEIGHBOUR_LIKENESS + 2 * doubt]

    def group(self, members: Indices, cache_key: str | None = None) -> Groups:
        """The scene of each member. With a key, only images that are new under that key are compared."""
        if cache_key:
            groups = self._cached_twins(members, ArrayCache("twins", cache_key, _TWINS))
        else:
            groups = group_twins(self.looks[members], self._needed[members])
        first_with: dict[object, int] = {}
        tied = [
            (place, first)
            for place, member in enumerate(members.tolist())
            for tie in self._ties[member]
            if (first := first_with.setdefault(tie, place)) != place
        ]
        place_of = np.full(len(self.looks), -1)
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
        table["group"][order] = group_twins(self.looks[ordered], self._needed[ordered], known[settled])
        cache.save(table)
        return np.array(table["group"], np.int64)

    def closest(self, image: int, among: Sequence[int]) -> int:
        return among[int(likeness(self.looks[[image]], self.looks[list(among)]).argmax())]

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
