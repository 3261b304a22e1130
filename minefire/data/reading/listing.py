"""The files of a source, and which image a label file or a written path refers to.

Files are named by strings relative to the source, with forward slashes: with tens of thousands
of them, `Path` objects would take longer than the reading does.
"""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path
from posixpath import basename, dirname, join, normpath
from urllib.parse import unquote

from minefire.core.images import IMAGE_SUFFIXES
from minefire.data.dataset import Split
from minefire.data.reading.labels import LabelError

DRAFTS_FOLDER = "model-labelled"
MAX_LABEL_BYTES = 4 << 20
MAX_DOCUMENT_BYTES = 512 << 20  # For a file that labels many images
LABEL_STUDIO_PREFIX = re.compile(r"[0-9a-f]{8}(-|__)")  # Added on upload, and on download

_NOT_DATA = {"__MACOSX", "@eaDir", "SegmentationClass", "SegmentationObject"}
_ROLE = re.compile(rf"(jpeg)?images?|imgs?|labels?|annotations?|anns?|xmls?|txts?|{DRAFTS_FOLDER}")
_SPLIT_WORD = r"(?P<train>train(?:ing|val)?)|(?P<val>val(?:id|idation)?)|(?P<test>test(?:ing)?)"
_SPLIT_FOLDER = re.compile(rf"(?:obj_|images_)?(?:{_SPLIT_WORD})(?:\d{{4}}|[-_ ]?(?:data|set|images))?")
_SPLIT_IN_NAME = re.compile(rf"(?<![a-z])(?:{_SPLIT_WORD})(?![a-z])")


def stem(file: str) -> str:
    return file[file.rfind("/") + 1 :].rpartition(".")[0]


def fold(name: str) -> str:
    """Windows ignores case, and macOS spells accents its own way."""
    return unicodedata.normalize("NFKC", name).casefold()


def _split_of(match: re.Match[str] | None) -> Split | None:
    return match.lastgroup if match else None  # type: ignore[return-value]


@cache
def split_of_folder(folder: str) -> Split | None:
    splits = (_split_of(_SPLIT_FOLDER.fullmatch(part)) for part in reversed(folder.lower().split("/")))
    return next(filter(None, splits), None)


def split_of_name(file: str) -> Split | None:
    """The split in a name such as instances_val2017.json."""
    return _split_of(_SPLIT_IN_NAME.search(stem(file).lower()))


@cache
def _place(folder: str) -> tuple[str, ...]:
    """The same for `train/images` and `train/labels`, or for `JPEGImages` and `Annotations`."""
    return tuple(part for part in fold(folder).split("/") if part and not _ROLE.fullmatch(part))


def _folder(file: str) -> str:
    return file.rpartition("/")[0]


def shared_depth(first: list[str], second: list[str]) -> int:
    return sum(takewhile(bool, map(eq, first, second)))


def list_files(root: Path, prefix: str = "", above: frozenset[Path] = frozenset()) -> Iterator[str]:
    folder = (root / prefix).resolve()
    if folder in above:  # A link back up the tree
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _NOT_DATA:
                continue
            if entry.is_dir():
                yield from list_files(root, f"{prefix}{entry.name}/", above | {folder})
            elif entry.is_file() or entry.is_symlink():
                yield prefix + entry.name


def _as_uploaded(name: str) -> str:
    """Label Studio stores an upload with underscores for spaces, and without other punctuation."""
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))


class Listing:
    """An index of a source's files, by suffix and by name."""

    def __init__(self, root: Path, files: Iterable[str] | None = None) -> None:
        self.root = root
        self._by_suffix: dict[str, list[str]] = defaultdict(list)
        for file in list_files(root) if files is None else files:
            self._by_suffix["." + file.rpartition(".")[2].lower()].append(file)
        self.images = self.files(*IMAGE_SUFFIXES)
        self._image_set = set(self.images)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_place: dict[tuple[str, ...], dict[str, list[str]]] = {}
        for image in self.images:
            name = fold(stem(image))
            self._by_stem[name].append(image)
            self._by_place.setdefault(_place(_folder(image)), {}).setdefault(name, []).append(image)

    def files(self, *suffixes: str) -> list[str]:
        return sorted(file for suffix in suffixes for file in self._by_suffix.get(suffix, ()))

    def all_files(self) -> list[str]:
        return self.files(*self._by_suffix)

    def read_bytes(self, file: str, limit: int = MAX_LABEL_BYTES) -> bytes:
        try:
            with open(f"{self.root}/{file}", "rb", buffering=0) as content:  # noqa: PTH123
                if os.fstat(content.fileno()).st_size > limit:
                    raise LabelError(f"larger than the limit of {limit:,} bytes")
                return content.readall()
        except OSError as error:
            raise LabelError(f"cannot read it: {error.strerror}") from None

    def read_text(self, file: str, limit: int = MAX_LABEL_BYTES) -> str:
        try:
            text = self.read_bytes(file, limit).decode("utf-8-sig")
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise LabelError("not UTF-8 text. Save it as UTF-8.")
        return text

    @cached_property
    def _uploaded_stems(self) -> dict[str, str]:
        stems = Counter(map(_as_uploaded, self._by_stem))
        return {_as_uploaded(name): name for name in self._by_stem if stems[_as_uploaded(name)] == 1}

    def _known_stem(self, name: str) -> str | None:
        """The images' stem that `name` stands for, after undoing what Label Studio does to names."""
        if (name := fold(name)) in self._by_stem:
            return name
        while prefix := LABEL_STUDIO_PREFIX.match(name):
            name = basename(fold(unquote(name[prefix.end() :])).replace("\\", "/"))
            if known := name if name in self._by_stem else self._uploaded_stems.get(name):
                return known
        return None

    def _named(self, name: str) -> list[str]:
        """The images with this file name, which may lack its suffix."""
        if known := self._known_stem(stem(name)):
            suffix = fold(name[name.rfind(".") :])
            if images := [image for image in self._by_stem[known] if fold(image).endswith(suffix)]:
                return images
        known = self._known_stem(name)
        return self._by_stem[known] if known else []

    def images_for(self, label_file: str) -> list[str]:
        """The images that share a label file's name and place. More than one is ambiguous."""
        name, folder = stem(label_file), _folder(label_file)
        known, place = self._known_stem(name), _place(folder)
        if place not in self._by_place:  # The labels have a folder to themselves, under any name.
            split = split_of_folder(folder)
            images = self._by_stem[known] if known else self._named(name)
            images = [im for im in images if not split or split_of_folder(_folder(im)) in (split, None)]
            images = _nearest(images, label_file)
        elif known:
            images = self._by_place[place].get(known, [])
        else:  # a.jpg.txt
            images = [image for image in self._named(name) if _place(_folder(image)) == place]
        if len(images) > 1:
            return [image for image in images if stem(image) == name] or images
        return images

    def resolve(self, written: str, written_in: str, split: Split | None = None) -> list[str]:
        """The images that best fit a path in a file, which may have been written on another machine."""
        path = written.strip().replace("\\", "/")
        if (beside := normpath(join(dirname(written_in), path))) in self._image_set:
            return [beside]
        namesakes = self._named(basename(path))
        if split := split_of_folder(dirname(path)) or split or split_of_name(written_in):
            fitting = [image for image in namesakes if split_of_folder(_folder(image)) in (split, None)]
            # A lone namesake in another split's folder is another image, unless the path says so.
            namesakes = fitting or [image for image in namesakes if "/" in path and image.endswith(path)]
        if len(namesakes) < 2:
            return namesakes
        tail = fold(path).split("/")[-2::-1]
        fit = {image: shared_depth(fold(image).split("/")[-2::-1], tail) for image in namesakes}
        best = max(fit.values())
        return _nearest([image for image in namesakes if fit[image] == best], written_in)


def _nearest(files: list[str], to: str) -> list[str]:
    depths = [shared_depth(file.split("/")[:-1], to.split("/")[:-1]) for file in files]
    deepest = max(depths, default=0)
    return [file for file, depth in zip(files, depths, strict=True) if depth == deepest]
