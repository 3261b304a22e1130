"""What file names tell about where images came from."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from minefire.data.reading.listing import stem
from minefire.data.reading.source import SourceImage

_ROBOFLOW = re.compile(r"(.*?)(?:_(?:jpe?g|png|bmp|webp))*\.rf\.[0-9a-z]+")
_VIDEO = re.compile(
    r"(.+[._](?:mp4|avi|mov|mkv|wmv|webm|m4v|mpe?g|flv))[-_#].*\d"  # pit_mp4-12, pit.mp4_000012
    r"|(.+?)[-_ .]+frame[-_ ]?\d+$"  # pit_frame_0012
    r"|((?:.*[-_ ])?(?:video|vid|clip|seq)[-_ ]?\d+)[-_ ]\D{0,5}\d+$"  # video3_0012
)
_GENERIC = {"train", "val", "valid", "test", "img", "image", "video", "fire", "smoke", "flame"}
_AUGMENTED_SHARE = 0.8


class Origins(NamedTuple):
    """The videos, augmented copies and numbered series among the images."""

    scenes: list[str | None]  # For each image, its declared scene or its video
    originals: list[object | None]  # For each augmented copy, what it was made from
    series: list[list[tuple[int, int]]]  # Number and index of img_1, img_2 and so on, in order


def video_of(name: str) -> str | None:
    match = _VIDEO.match(name)
    video = match[match.lastindex or 0] if match else None
    return None if video in _GENERIC else video


def read_names(items: Sequence[SourceImage]) -> Origins:
    scenes: list[str | None] = []
    exports: dict[tuple[object, ...], dict[int, str]] = defaultdict(dict)
    series = defaultdict(list)
    for index, item in enumerate(items):
        name = stem(item.name).lower()
        if ".rf." in name and (exported := _ROBOFLOW.fullmatch(name)):
            name = exports[item.source, item.given_split][index] = exported[1]
        scene = item.declared_scene or video_of(name)
        scenes.append(scene and f"{item.source}/{scene}")
        prefix = name.rstrip("0123456789")
        if not scene and prefix != name:
            series[item.source, prefix].append((int(name[len(prefix) :]), index))
    originals: list[object | None] = [None] * len(items)
    for part, names in exports.items():
        # Roboflow gives augmented copies their original's name, and augments all of a split.
        # A few namesakes are only unrelated uploads.
        if sum(n for n in Counter(names.values()).values() if n > 1) >= _AUGMENTED_SHARE * len(names):
            for index, name in names.items():
                originals[index] = (part, name)
    return Origins(scenes, originals, [sorted(numbered) for numbered in series.values()])
