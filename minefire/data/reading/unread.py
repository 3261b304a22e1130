"""Files that look like labels but were not read, and the images that they may label.

Such an image must never become a negative: the model would learn its fire as background.
"""

import re
from collections.abc import Iterator
from posixpath import basename, dirname

from minefire.core.images import IMAGE_SUFFIXES
from minefire.data.reading.found import FoundLabels
from minefire.data.reading.labels import Fault
from minefire.data.reading.listing import Listing, fold, stem

_BINARY = (".xlsx", ".xls", ".ods", ".mat", ".parquet", ".pkl", ".npy", ".npz", ".h5", ".zip", ".7z", ".rar")
_RECORDS = (".tfrecord", ".tfrecords", ".record")
OTHER_SUFFIXES = (".csv", ".tsv", ".manifest", ".geojson", ".odgt", *_BINARY, *_RECORDS)
_OUR_TABLES = ("scenes.csv", "splits.csv", "faults.csv", "mends.csv", "leaks.csv")

_BYTES_SEARCHED = 1 << 20
_LABEL_WORD = re.compile(r"annot|label|class|ground.?truth|(?<![a-z])gt(?![a-z])|box")
_BOX_KEY = re.compile(
    r"(?<![a-z])(x.?min|xtl|b(nd|ounding)?.?box|box(es|2d)|polygon|points|coordinates|regions|shapes"
    r"|x1\W+y1|x\W+y\W+w)"
)
_FOUR_NUMBERS = re.compile(r"(?<![\w.])(-?\d[\d.]{0,24}[ \t,;\"]{1,9}){3}-?\d")
_IMAGE_NAME = re.compile("|".join(map(re.escape, IMAGE_SUFFIXES)))
_MASK_FOLDER = re.compile(r"(^|[/_ -])(masks?|gt|ground.?truth|segmentations?|labels?|annotations?)(/|$)")
_MASK_ENDING = re.compile(r"[-_. ](mask|gt|seg)$")
_MAX_WORDS = 16


def find_unread(listing: Listing, files: list[str]) -> list[Fault]:
    cause = "looks like labels, in a format that minefire does not read"
    return [Fault(file, cause) for file in sorted(files) if _looks_like_labels(listing, file)]


def _looks_like_labels(listing: Listing, file: str) -> bool:
    name, is_sidecar = basename(file).lower(), bool(listing.images_for(file))
    if name in _OUR_TABLES:
        return False
    if name.endswith(_BINARY + _RECORDS):
        return is_sidecar or name.endswith(_RECORDS) or bool(_LABEL_WORD.search(name))
    try:
        with (listing.root / file).open("rb") as content:
            text = content.read(_BYTES_SEARCHED).replace(b"\0", b"").decode(errors="replace").lower()
    except OSError:
        return True
    has_numbers, names_images = _FOUR_NUMBERS.search(text), _IMAGE_NAME.search(text)
    if name.endswith(".txt"):  # Prose may speak of boxes.
        return bool(has_numbers and not name.startswith(("readme", "licen")))
    if is_sidecar or names_images:
        return bool(has_numbers or _BOX_KEY.search(text) or _LABEL_WORD.search(f"{name} {text}"))
    return bool(_BOX_KEY.search(text) or (has_numbers and _LABEL_WORD.search(name)))


def doubtful_images(found: FoundLabels) -> dict[str, Fault]:
    """For each image without labels, the unread file that may label it."""
    listing = found.listing
    unlabelled = [image for image in listing.images if image not in found.labels]
    doubts = _masked(listing, unlabelled) | _near_orphans(found, unlabelled)
    for fault in reversed(found.unread):
        doubts |= dict.fromkeys(listing.images_for(fault.file), fault)
    # A file that is not named after an image may label any.
    general = next((fault for fault in found.unread if not listing.images_for(fault.file)), None)
    return {image: doubt for image in unlabelled if (doubt := doubts.get(image) or general)}


def _masked(listing: Listing, images: list[str]) -> dict[str, Fault]:
    """Segmentation masks, and the images that share their names."""
    plain = {image: _MASK_ENDING.sub("", fold(stem(image))) for image in listing.images} if images else {}
    masks = {i for i in images if _MASK_FOLDER.search(fold(dirname(i))) or plain[i] != fold(stem(i))}
    pictures = {name for image, name in plain.items() if image not in masks}
    mask_of = {plain[mask]: mask for mask in sorted(masks) if plain[mask] in pictures}
    cause = "looks like a segmentation mask, which minefire does not read"
    return {image: Fault(mask_of[plain[image]], cause) for image in images if plain[image] in mask_of}


def _near_orphans(found: FoundLabels, images: list[str]) -> dict[str, Fault]:
    """Images whose name is part of that of labels with no image, or the other way round: `a` and `a_gt`."""
    whole = {_words(name): fault for name, fault in found.orphans}
    parts = {part: fault for words, fault in whole.items() for part in _runs(words)}
    doubts = {}
    for image in images if whole else ():
        words = _words(stem(image))
        if fault := parts.get(words) or next((whole[part] for part in _runs(words) if part in whole), None):
            doubts[image] = fault
    return doubts


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lstrip("0") for word in re.findall(r"\d+|[^\W\d_]+", fold(name)))[:_MAX_WORDS]


def _runs(words: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    return (words[start:end] for start in range(len(words)) for end in range(start + 1, len(words) + 1))
