"""Reads one source, whatever its format, into checked images and a list of faults."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from minefire.data.dataset import Split
from minefire.data.reading.archive import unpack
from minefire.data.reading.classes import ClassMatcher, explain_unknown
from minefire.data.reading.formats.recognise import find_labels
from minefire.data.reading.formats.scene_table import declared_scenes
from minefire.data.reading.formats.split_lists import given_splits
from minefire.data.reading.geometry import Box, fit_boxes
from minefire.data.reading.image_info import IMAGE_INFO, ImageInfo, read_image_info
from minefire.data.reading.labels import Fault, ImageLabels, LabelBox, LabelError
from minefire.data.reading.listing import Listing
from minefire.data.reading.location import locate
from minefire.data.settings import DROP, SourceSettings

NO_LABEL_FILE = (
    "has no labels. Label it. If such images show nothing, say `--unlabelled negative`, "
    "or `unlabelled: negative` in params.yaml."
)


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
    mends: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    unknown_classes: str | None = None  # The error, with the lines that mend it


def read_source(settings: SourceSettings, classes: Sequence[str], root: Path, name: str = "") -> Source:
    place, chosen_file = locate(settings, root)
    folder, archive = (place, None) if place.is_dir() else (unpack(place), place)
    listing = Listing(folder)
    found = find_labels(listing, chosen_file, settings)
    source = Source(
        name or settings.name, folder, archive, found.format, faults=found.faults, notes=found.notes
    )
    splits, scenes = given_splits(listing, found.splits), declared_scenes(listing)
    info, undecodable = read_image_info(folder, listing.images)
    reader = _BoxReader(settings, classes, source)
    kept = []
    columns = (info[column].tolist() for column in ("size", "brightness", "sha256"))
    for row, (image, (width, height), brightness, sha256) in enumerate(
        zip(listing.images, *columns, strict=True)
    ):
        labels = found.labels.get(image)
        if image in undecodable:
            source.faults.append(Fault(image, undecodable[image]))
            continue
        if labels is None and not settings.negatives and settings.unlabelled != "negative":
            source.faults.append(Fault(image, NO_LABEL_FILE, image=image))
            continue
        labels = labels or ImageLabels(image)
        try:
            boxes, class_ids = reader.read(labels, image, width, height)
        except LabelError as error:
            source.faults.append(Fault(labels.file, error.cause, error.line, image))
            continue
        draft = labels.model_labelled and not settings.negatives
        if draft and not boxes:  # A model that saw nothing may have missed a fire.
            source.mends["left out a draft without boxes, until it is confirmed"] += 1
            continue
        kept.append(row)
        scene, split, false_alarm = scenes.get(image, (None, None, False))
        origin = (split or splits.get(image), scene, false_alarm)
        described = (source.name, image, width, height, brightness, sha256.decode())
        source.items.append(SourceImage(*described, boxes, class_ids, draft, *origin))
    source.info = info[kept]
    if reader.unknown:
        source.unknown_classes = explain_unknown(settings, classes, reader.unknown)
    listed = {reader.matcher.match(name) for name in found.class_names} | {*settings.class_map.values()}
    _mark_labelled(source, classes, settings.labels_only, listed)
    return source


class _BoxReader:
    def __init__(self, settings: SourceSettings, classes: Sequence[str], source: Source) -> None:
        self.matcher = ClassMatcher(classes, settings.class_map)
        self.unknown: dict[str, str] = {}  # Where each unknown class is first used
        self._wanted = {name: classes.index(name) for name in settings.labels_only or classes}
        self._negatives, self._source = settings.negatives, source

    def read(self, labels: ImageLabels, image: str, width: int, height: int) -> tuple[list[Box], list[int]]:
        if labels.error:
            raise labels.error
        labels.boxes = [LabelBox(name, *row[1:]) for row in labels.boxes if (name := self._ours(row, labels))]
        if self._negatives and labels.boxes and not labels.model_labelled:
            raise LabelError("has a box, but its source is declared as negatives", labels.boxes[0].line)
        rows = [] if self._negatives else fit_boxes(labels, width, height, self._source.folder, image)
        distinct = dict.fromkeys((self._wanted[row.name], row.box) for row in rows)
        for mend in labels.mends + ["removed a repeated row"] * (len(rows) - len(distinct)):
            self._source.mends[mend] += 1
        return [box for _, box in distinct], [class_id for class_id, _ in distinct]

    def _ours(self, row: LabelBox, labels: ImageLabels) -> str | None:
        ours = self.matcher.match(row.name)
        if ours is None:
            line = f", line {row.line}" if row.line else ""
            self.unknown.setdefault(row.name, f"{self._source.name}/{labels.file}{line}")
        elif ours == DROP or ours not in self._wanted:
            labels.mends.append(f"dropped a box of class {row.name!r}, as asked")
        return ours if ours in self._wanted else None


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
