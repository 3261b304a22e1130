"""The files of a source, and which image a label file or a written path refers to.

Files are named by strings relative to the source, with forward slashes: with tens of thousands
of them, `Path` objects would take longer than the reading does.
"""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cache, cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path
from posixpath import basename, dirname, join, normpath

from minefire.core.images import IMAGE_SUFFIXES
from minefire.data.dataset import Split
from minefire.data.reading.labels import LabelError

DRAFTS_FOLDER = "model-labelled"
MAX_LABEL_BYTES = 4 << 20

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


class Listing:
    """An index of a source's files, by suffix and by name."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._by_suffix: dict[str, list[str]] = defaultdict(list)
        self._walk("", frozenset())
        self.images = self.files(*IMAGE_SUFFIXES)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for image in self.images:
            self._by_stem[fold(stem(image))].append(image)

    def _walk(self, prefix: str, above: frozenset[Path]) -> None:
        folder = (self.root / prefix).resolve()
        if folder in above:  # A link back up the tree
            return
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(".") or entry.name in _NOT_DATA:
                    continue
                if entry.is_dir():
                    self._walk(f"{prefix}{entry.name}/", above | {folder})
                elif entry.is_file() or entry.is_symlink():
                    self._by_suffix["." + entry.name.rpartition(".")[2].lower()].append(prefix + entry.name)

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
    def _image_places(self) -> set[tuple[str, ...]]:
        return {_place(_folder(image)) for image in self.images}

    def images_for(self, label_file: str) -> list[str]:
        """The images that share a label file's name and place. More than one is ambiguous."""
        name, folder = stem(label_file), _folder(label_file)
        namesakes = self._by_stem.get(fold(name)) or self._named(name)  # a.txt, or else a.jpg.txt
        place = _place(folder)
        if place in self._image_places:
            images = [image for image in namesakes if _place(_folder(image)) == place]
        else:  # The labels have a folder to themselves, under a name of the user's own.
            split = split_of_folder(folder)
            images = [im for im in namesakes if not split or split_of_folder(_folder(im)) in (split, None)]
            images = _nearest(images, label_file)
        if len(images) > 1:
            return [image for image in images if stem(image) == name] or images
        return images

    def _named(self, name: str) -> list[str]:
        return [im for im in self._by_stem.get(fold(stem(name)), ()) if fold(basename(im)) == fold(name)]

    def resolve(self, written: str, written_in: str) -> list[str]:
        """The images that best fit a path in a file, which may have been written on another machine."""
        path = written.strip().replace("\\", "/")
        namesakes = self._named(basename(path))
        if (beside := normpath(join(dirname(written_in), path))) in namesakes:
            return [beside]
        if split := split_of_folder(dirname(path)) or split_of_name(written_in):
            fitting = [image for image in namesakes if split_of_folder(_folder(image)) in (split, None)]
            # A lone namesake in another split's folder is another image, unless the path says so.
            namesakes = fitting or [image for image in namesakes if "/" in path and image.endswith(path)]
        if len(namesakes) < 2:
            return namesakes
        tail = fold(path).split("/")[::-1]
        fit = {image: shared_depth(fold(image).split("/")[::-1], tail) for image in namesakes}
        best = max(fit.values())
        return _nearest([image for image in namesakes if fit[image] == best], written_in)


def _nearest(files: list[str], to: str) -> list[str]:
    depths = [shared_depth(file.split("/")[:-1], to.split("/")[:-1]) for file in files]
    deepest = max(depths, default=0)
    return [file for file, depth in zip(files, depths, strict=True) if depth == deepest]


def no_image(wanted: str = "of the same name") -> str:
    return f"there is no JPEG, PNG, BMP, TIFF or WebP image {wanted}. Restore it, or remove its labels."


def ambiguous(images: list[str]) -> LabelError:
    return LabelError(f"it could label {' or '.join(images[:3])}. Give each image a name of its own.")
