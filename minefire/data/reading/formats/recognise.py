"""Recognises a source's format from its files."""

from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.data.reading.formats.coco import read_coco
from minefire.data.reading.formats.voc import read_voc
from minefire.data.reading.formats.yolo import read_yolo
from minefire.data.reading.labels import Fault, FoundLabels
from minefire.data.reading.listing import Listing
from minefire.data.settings import SourceSettings

_UNREADABLE_IMAGES = (".avif", ".heic", ".heif")


def find_labels(listing: Listing, chosen: Path | None, settings: SourceSettings) -> FoundLabels:
    """The labels in the format that covers most images, with gaps filled from the others."""
    if chosen is None:
        formats = [read_coco(listing), read_voc(listing), read_yolo(listing, None, settings.class_map)]
    elif chosen.suffix.lower() == ".json":
        formats = [read_coco(listing, chosen.relative_to(listing.root).as_posix())]
        if formats[0].labels:  # The rest of the folder belongs to other files.
            listing.images = sorted(formats[0].labels)
    else:
        formats = [read_yolo(listing, chosen, settings.class_map)]
    main, *others = sorted(formats, key=lambda found: (-len(found.labels), -len(found.faults)))
    for other in others:
        if doubled := len(other.labels.keys() & main.labels.keys()):
            main.notes.append(f"{doubled:,} images also have {other.format} labels, which were not read.")
        if other.labels.keys() - main.labels.keys():
            main.format += f" and {other.format}"
            main.labels = other.labels | main.labels
            main.faults += other.faults
            main.class_names |= other.class_names
        main.splits = main.splits or other.splits
    unreadable = [fault for found in formats for fault in found.unreadable]
    if unreadable and not main.labels.keys() >= set(listing.images):  # Its images could pass for negatives.
        raise MinefireError(f"{settings.path}: {unreadable[0]}")
    main.faults += main.unreadable
    if not main.labels and not main.faults:
        main.format = "no labels"
        if listing.images and not settings.negatives and settings.unlabelled != "negative":
            raise MinefireError(
                f"{settings.path}: no YOLO, Pascal VOC or COCO labels for {listing.images[0]} or any other "
                "image. Export them in one of these formats. If no image shows any class, "
                "say `--unlabelled negative`, or `negatives: true` in params.yaml."
            )
    cause = "this kind of image cannot be read. Convert it to JPEG."
    main.faults += [Fault(file, cause) for file in listing.files(*_UNREADABLE_IMAGES)]
    return main
