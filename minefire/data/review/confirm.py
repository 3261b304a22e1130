"""Confirms a store's frames from a labelling tool's export, in any format that can be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from minefire.core.detections import Detection
from minefire.core.errors import MinefireError
from minefire.core.images import IMAGE_SUFFIXES, image_size
from minefire.core.settings import validated
from minefire.data.frame_store import FrameStore
from minefire.data.reading.archive import unpack
from minefire.data.reading.boxes import BoxReader
from minefire.data.reading.classes import explain_unknown
from minefire.data.reading.formats.recognise import FORMATS, find_labels
from minefire.data.reading.labels import Fault, ImageLabels, LabelError, printable
from minefire.data.reading.listing import Listing, list_files, stem
from minefire.data.settings import DataSettings

_SAME_WITHIN = 2  # Pixels. Label Studio's Pascal VOC export rounds a box's corner and its size down.
_SHOWN = 10


@dataclass
class ImportResult:
    """What became of each frame of an export. Frames go by name, and faults by file."""

    format: str
    confirmed: list[str] = field(default_factory=list)  # As drafted
    changed: list[str] = field(default_factory=list)  # Confirmed with other boxes
    already_confirmed: list[str] = field(default_factory=list)
    not_submitted: list[str] = field(default_factory=list)
    not_shown_reviewed: list[str] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)

    @property
    def has_faults(self) -> bool:
        return bool(self.conflicts or self.unmatched or self.unusable)

    def describe(self) -> str:
        lines = [
            f"Read {self.format}. Confirmed {len(self.confirmed):,} as drafted, and {len(self.changed):,} "
            f"with changes. {len(self.already_confirmed):,} were confirmed before."
        ]
        for entries, heading in (
            (self.changed, "Changed"),
            (self.not_submitted, "Still drafts, as nobody submitted them"),
            (
                self.not_shown_reviewed,
                "Still drafts, as nothing shows that a person checked them. If one did, add --all-reviewed",
            ),
            (
                self.conflicts,
                "Confirmed before with other boxes, which were kept. To take these, add --replace",
            ),
            (self.unmatched, "Could not match"),
            (self.unusable, "Could not use"),
        ):
            if entries:
                lines += [f"{heading} ({len(entries):,}):", *(f"  {entry}" for entry in entries[:_SHOWN])]
                lines += ["  and more: --json lists all"] * (len(entries) > _SHOWN)
        return printable("\n".join(lines))


def import_labels(
    store: FrameStore,
    export: Path,
    class_map: Mapping[str, str],
    all_reviewed: bool = False,
    replace: bool = False,
) -> ImportResult:
    """Writes nothing if the export has no labels for the store, or has a class that needs mapping."""
    fields = {"classes": store.classes, "sources": [{"path": str(export), "class_map": class_map}]}
    (settings,) = validated(DataSettings, fields, "options").sources
    found = find_labels(_listing(export, store), None, class_map)
    result = ImportResult(found.format, unusable=list(map(str, found.unread)))
    result.unmatched = [str(fault) for _, fault in found.orphans]
    if not found.labels:
        formats = f"It holds no labels in any of these formats: {', '.join(FORMATS)}."
        cause = next(iter(result.unmatched + result.unusable), formats)
        raise MinefireError(f"{export}: labels no frame of {store.folder}. {cause}")
    reader = BoxReader(settings, store.classes, store.folder)
    to_confirm = {}
    for image, labels in sorted(found.labels.items()):
        name = stem(image)
        try:
            boxes, class_ids = reader.read(labels, image, *image_size(store.image(name)))
        except LabelError as error:
            result.unusable.append(str(Fault(labels.file, error.cause, error.line)))
            continue
        detections = [
            Detection(store.classes[at], 1.0, box) for at, box in zip(class_ids, boxes, strict=True)
        ]
        is_same = _are_same(detections, store.read_labels(name))
        if store.is_confirmed(name) and (is_same or labels.submitted is False):
            result.already_confirmed.append(name)
        elif labels.submitted is False:
            result.not_submitted.append(name)
        elif not (all_reviewed or _shows_review(labels, is_same)):
            result.not_shown_reviewed.append(name)
        elif store.is_confirmed(name) and not replace:
            result.conflicts.append(name)
        else:
            (result.confirmed if is_same else result.changed).append(name)
            to_confirm[name] = detections
    if reader.unknown:
        raise MinefireError(explain_unknown(settings, store.classes, reader.unknown, is_source=False))
    for name, detections in to_confirm.items():
        store.write_labels(name, detections, confirmed=True)
    return result


def _listing(export: Path, store: FrameStore) -> Listing:
    """The export's label files with the store's images, since a tool renames or omits its copies."""
    if export.is_file() and export.suffix.lower() != ".zip":
        root, files = export.parent, [export.name]
    else:
        root = export if export.is_dir() else unpack(export)
        files = [file for file in list_files(root) if not file.lower().endswith(tuple(IMAGE_SUFFIXES))]
    return Listing(root, files + [f"images/{store.image(name).name}" for name in store.frames()])


def _shows_review(labels: ImageLabels, is_same: bool) -> bool:
    """Most formats export a frame that nobody opened just as its draft, or as empty."""
    return not labels.model_labelled and bool(labels.submitted or (labels.boxes and not is_same))


def _are_same(first: Sequence[Detection], second: Sequence[Detection]) -> bool:
    def covers(these: Sequence[Detection], those: Sequence[Detection]) -> bool:
        return all(
            any(a.label == b.label and np.allclose(a.box, b.box, rtol=0, atol=_SAME_WITHIN) for a in these)
            for b in those
        )

    return covers(first, second) and covers(second, first)
