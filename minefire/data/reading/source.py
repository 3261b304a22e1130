"""Reads one source, whatever its format, into checked images and a list of faults."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from minefire.core.errors import MinefireError
from minefire.data.dataset import Split
from minefire.data.reading.archive import unpack
from minefire.data.reading.boxes import BoxReader
from minefire.data.reading.classes import explain_unknown
from minefire.data.reading.formats.recognise import DOCUMENT_SUFFIXES, FORMATS, find_labels
from minefire.data.reading.formats.scene_table import declared_scenes
from minefire.data.reading.formats.split_lists import given_splits
from minefire.data.reading.found import FoundLabels
from minefire.data.reading.image_info import IMAGE_INFO, ImageInfo, read_image_info
from minefire.data.reading.labels import Fault, ImageLabels, LabelError
from minefire.data.reading.listing import Listing
from minefire.data.reading.location import locate
from minefire.data.reading.shapes import Box
from minefire.data.reading.unread import doubtful_images
from minefire.data.settings import SourceSettings

NO_LABEL_FILE = (
    "has no labels. Label it. If such images show nothing, say `--unlabelled negative`, "
    "or `unlabelled: negative` in params.yaml."
)
_UNREADABLE_IMAGES = (".heic", ".heif")
_CONVERT_IMAGE = "this kind of image cannot be read. Convert it to JPEG."
_UNREAD_NAMED = 10


@dataclass(slots=True)
class SourceImage:
    """A usable image, before it has a scene and a split."""

    source: str
    name: str
    width: int
    height: int
    brightness: float
    sha256: str
    boxes: list[Box]
    class_ids: list[int]
    model_labelled: bool
    given_split: Split | None
    declared_scene: str | None
    false_alarm: bool = False
    labelled: tuple[bool, ...] = ()

    @property
    def train_only(self) -> bool:
        """A draft is no ground truth, and a false alarm is collected to be learnt from."""
        return self.model_labelled or self.false_alarm


@dataclass
class Source:
    """One source's usable images and its faults."""

    name: str
    folder: Path
    archive: Path | None
    format: str
    items: list[SourceImage] = field(default_factory=list)
    info: ImageInfo = field(default_factory=lambda: np.zeros(0, IMAGE_INFO))  # One row for each item
    faults: list[Fault] = field(default_factory=list)
    mended: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unknown_classes: str | None = None  # The error, with the lines that mend it


def read_source(settings: SourceSettings, classes: Sequence[str], root: Path, name: str = "") -> Source:
    place, chosen = locate(settings, root)
    folder, archive = (place, None) if place.is_dir() else (unpack(place), place)
    listing = Listing(folder)
    found = find_labels(listing, chosen, settings.class_map)
    if chosen and chosen.suffix.lower() in DOCUMENT_SUFFIXES and found.labels:
        listing.images = sorted(found.labels)  # The rest of the folder belongs to other files.
    takes_unlabelled = settings.negatives or settings.unlabelled == "negative"
    doubts = doubtful_images(found)
    if listing.images and not found.labels:
        _explain_no_labels(found, doubts, settings.path, takes_unlabelled)
    source = Source(name or settings.name, folder, archive, found.format, notes=found.notes)
    source.faults += [fault for _, fault in found.orphans]
    source.faults += [Fault(file, _CONVERT_IMAGE) for file in listing.files(*_UNREADABLE_IMAGES)]
    source.notes += [f"Did not read {fault}" for fault in found.unread[:_UNREAD_NAMED]]
    if len(found.unread) > _UNREAD_NAMED:
        source.notes.append(f"Did not read {len(found.unread):,} such files in all.")
    splits, scenes = given_splits(listing, found), declared_scenes(listing, source.notes)
    info, undecodable = read_image_info(folder, listing.images)
    reader = BoxReader(settings, classes, folder)
    kept = []
    columns = (info[column].tolist() for column in ("size", "brightness", "sha256"))
    for row, (image, (width, height), brightness, sha256) in enumerate(
        zip(listing.images, *columns, strict=True)
    ):
        labels = found.labels.get(image) or ImageLabels(image)
        if image in undecodable:
            source.faults.append(Fault(image, undecodable[image]))
            continue
        if doubt := doubts.get(image):
            cause = f"{doubt.cause.rstrip('.')}. It may label {image}, which is therefore no negative."
            source.faults.append(Fault(doubt.file, cause, doubt.line, image))
            continue
        if image not in found.labels and not takes_unlabelled:
            source.faults.append(Fault(image, NO_LABEL_FILE, image=image))
            continue
        try:
            boxes, class_ids = reader.read(labels, image, width, height)
        except LabelError as error:
            source.faults.append(Fault(labels.file, error.cause, error.line, image))
            continue
        draft = labels.model_labelled and not settings.negatives
        is_empty_draft = draft and not boxes  # A model that saw nothing may have missed a fire.
        mends = labels.mends + ["left out a draft without boxes, until it is confirmed"] * is_empty_draft
        source.mended += [Fault(labels.file, mend, image=image) for mend in mends]
        if is_empty_draft:
            continue
        kept.append(row)
        scene, split, false_alarm, _ = scenes.get(image, (None, None, False, None))
        origin = (split or splits.get(image), scene or None, false_alarm)
        described = (source.name, image, width, height, brightness, sha256.decode())
        source.items.append(SourceImage(*described, boxes, class_ids, draft, *origin))
    source.info = info[kept]
    if reader.unknown:
        source.unknown_classes = explain_unknown(
            settings, classes, {name: f"{source.name}/{at}" for name, at in reader.unknown.items()}
        )
    listed = {reader.matcher.match(name) for name in found.class_names} | {*settings.class_map.values()}
    _mark_labelled(source, classes, settings.labels_only, listed)
    return source


def _explain_no_labels(
    found: FoundLabels, doubts: dict[str, Fault], path: str, takes_unlabelled: bool
) -> None:
    if found.orphans:
        raise MinefireError(f"{path}: none of its labels has an image. {found.orphans[0][1]}")
    formats = f"{', '.join(FORMATS[:-1])} or {FORMATS[-1]}"
    if len(doubts) == len(found.listing.images) or (doubts and not takes_unlabelled):
        raise MinefireError(
            f"{path}: {str(next(iter(doubts.values()))).rstrip('.')}. Give the labels as {formats}. "
            "If this file holds no labels, move it out of the folder."
        )
    if not takes_unlabelled:
        raise MinefireError(
            f"{path}: no labels for {found.listing.images[0]} or any other image. Give them as {formats}. "
            "If no image shows any class, say `--unlabelled negative`, or `negatives: true` in params.yaml."
        )


def _mark_labelled(
    source: Source, classes: Sequence[str], labels_only: Sequence[str] | None, listed: set[str | None]
) -> None:
    """A class that a source neither lists nor boxes may well be in its images, unmarked."""
    boxed = {classes[class_id] for item in source.items for class_id in item.class_ids}
    covered = labels_only or (boxed | listed if boxed else classes)
    labelled = tuple(name in covered for name in classes)
    if not all(labelled) and not labels_only:
        missing = ", ".join(name for name in classes if name not in covered)
        source.notes.append(f"It does not label {missing}, so that is neither trained nor scored on it.")
    for item in source.items:
        drafted = item.model_labelled and tuple(index in item.class_ids for index in range(len(classes)))
        item.labelled = drafted or labelled
