"""The split that a source comes with: from its YAML, its lists of images or its folder names."""

import re
from posixpath import basename, dirname, join, normpath
from typing import Any

from minefire.core.errors import MinefireError
from minefire.data.dataset import SPLITS, Split
from minefire.data.reading.found import FoundLabels
from minefire.data.reading.labels import LabelError
from minefire.data.reading.listing import Listing, fold, split_of_folder, split_of_name

MAX_LIST_BYTES = 256 << 20
_LIST_NAME = re.compile(r"(\d{4}_|autosplit_)?(train|trainval|val|valid|validation|test)(\d{4})?\.txt")
_YAML_KEYS: dict[str, Split] = {"train": "train", "val": "val", "valid": "val", "test": "test"}


def given_splits(listing: Listing, found: FoundLabels) -> dict[str, Split]:
    """An image that is claimed twice stays held out."""
    given = {image: split for image in listing.images if (split := split_of_folder(dirname(image)))}
    claims = found.splits or _splits_in_lists(listing, given, found.notes)
    seen: list[set[str]] = []
    for split in SPLITS:
        images = claims.get(split, set())
        if images not in seen:  # `val: train/images` says that there is no validation split.
            given.update(dict.fromkeys(images, split))
            seen.append(images)
    return given


def _splits_in_lists(listing: Listing, folders: dict[str, Split], notes: list[str]) -> dict[Split, set[str]]:
    """Darknet's train.txt and Pascal VOC's ImageSets, without the lists that are left over from elsewhere."""
    lists = {
        file: _listed_images(listing, file)
        for file in listing.files(".txt")
        if _LIST_NAME.fullmatch(basename(file).lower()) and not listing.images_for(file)
    }
    training = {image for file in lists if split_of_name(file) == "train" for image in lists[file]}
    folders_are_a_split = "train" in folders.values() and len(set(folders.values())) > 1
    is_divided = any(images and not images & training for images in lists.values())
    claims: dict[Split, set[str]] = {}
    for file, images in lists.items():
        split = split_of_name(file) or "train"
        moved = {folders.get(image, split) for image in images} - {split}
        # Only a train list and held-out lists that divide the images between them outrank the folders.
        divides = is_divided if split == "train" else bool(training) and not images & training
        if split != "train" and len(images & training) > len(training) / 2:
            notes.append(f"Ignored {file}: it lists most of the training images too.")
        elif moved and folders_are_a_split and not divides:
            notes.append(f"Ignored {file}: the folders put its images in {' and '.join(sorted(moved))}.")
        else:
            claims.setdefault(split, set()).update(images)
    return claims


def _listed_images(listing: Listing, file: str) -> set[str]:
    try:
        lines = listing.read_text(file, MAX_LIST_BYTES).splitlines()
    except LabelError as error:
        raise MinefireError(f"{listing.root / file}: {error.cause}") from None
    matches = (
        listing.resolve(line, file) or listing.images_for(join(dirname(file), f"{line.strip()}.txt"))
        for line in lines
        if line.strip()
    )
    return {images[0] for images in matches if len(images) == 1}


def add_yaml_splits(found: FoundLabels, listing: Listing, file: str, fields: dict[str, Any]) -> None:
    for key, split in _YAML_KEYS.items():
        entries = fields.get(key)
        for entry in filter(None, entries if isinstance(entries, list) else [entries]):
            if images := _images_at(listing, dirname(file), str(entry)):
                found.splits.setdefault(split, set()).update(images)
            else:
                found.notes.append(f"In {file}, `{key}: {entry}` leads to no image.")


def _images_at(listing: Listing, base: str, written: str) -> set[str]:
    """Paths in these files are often stale, so this takes the longest ending that exists."""
    parts = [part for part in written.strip().replace("\\", "/").split("/") if part not in ("", "..")]
    for start in range(len(parts)):
        path = normpath(join(base, *parts[start:]))
        if path.lower().endswith(".txt"):
            if (listing.root / path).is_file():
                return _listed_images(listing, path)
        else:
            wanted = "" if path == "." else fold(f"{path}/")
            if images := {image for image in listing.images if fold(image).startswith(wanted)}:
                return images
        if split_of_folder(basename(parts[start])):  # What is left of `test/images` is any split's folder.
            break
    return set()
