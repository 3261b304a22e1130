"""Recognises each label file's format, and merges what the readers find."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from minefire.data.reading.formats.coco import is_coco, read_coco
from minefire.data.reading.formats.cvat import is_cvat, read_cvat
from minefire.data.reading.formats.label_studio import is_label_studio, read_label_studio
from minefire.data.reading.formats.labelme import is_labelme, read_labelme
from minefire.data.reading.formats.ndjson import is_ndjson, read_ndjson
from minefire.data.reading.formats.roboflow_txt import is_roboflow_txt, read_roboflow_txt
from minefire.data.reading.formats.voc import is_voc, read_voc
from minefire.data.reading.formats.yolo import read_yolo
from minefire.data.reading.formats.yolo_names import find_name_files
from minefire.data.reading.found import FoundLabels, disagreement
from minefire.data.reading.labels import Fault, LabelError
from minefire.data.reading.listing import MAX_DOCUMENT_BYTES, MAX_LABEL_BYTES, Listing
from minefire.data.reading.parsing import parse_json, parse_xml
from minefire.data.reading.unread import OTHER_SUFFIXES, find_unread

# For each kind of document: a format's name, its test and its reader.
_READERS: dict[str, list[tuple[str, Callable[[Any], bool], Callable[[Any, str, FoundLabels], None]]]] = {
    "json": [
        ("COCO", is_coco, read_coco),
        ("labelme", is_labelme, read_labelme),
        ("Label Studio JSON", is_label_studio, read_label_studio),
    ],
    "xml": [("Pascal VOC", is_voc, read_voc), ("CVAT XML", is_cvat, read_cvat)],
    "ndjson": [("Ultralytics NDJSON", is_ndjson, read_ndjson)],
}
_READERS["jsonl"] = _READERS["ndjson"]
_ROBOFLOW, _YOLO = "Roboflow TXT", "YOLO"
# Of two formats that cover as many images, the earlier is read.
FORMATS = (
    "COCO", "Pascal VOC", _YOLO, "labelme", "CVAT XML", "Label Studio JSON", "Ultralytics NDJSON", _ROBOFLOW
)  # fmt: skip
DOCUMENT_SUFFIXES = tuple(f".{kind}" for kind in _READERS)


def find_labels(listing: Listing, chosen: Path | None, mapped: Collection[str]) -> FoundLabels:
    """The labels in the format that covers most images, with gaps filled from the others.

    `chosen` is a YAML or a label file that the user named. `mapped` holds the keys of their class map.
    """
    formats = {name: FoundLabels(name, listing) for name in FORMATS}
    unread: list[Fault] = []
    if chosen and chosen.suffix.lower() in DOCUMENT_SUFFIXES:
        others = _read_documents([chosen.relative_to(listing.root).as_posix()], listing, formats, unread)
    else:
        others = _read_text_files(listing, chosen, mapped, formats, unread)
        if chosen is None:
            others += _read_documents(listing.files(*DOCUMENT_SUFFIXES), listing, formats, unread)
        others += listing.files(*OTHER_SUFFIXES, *(DOCUMENT_SUFFIXES if chosen else ()))
    found = _merge(list(formats.values()))
    found.unread = unread + find_unread(listing, others) + found.unread
    return found


def _read_documents(
    files: list[str], listing: Listing, formats: dict[str, FoundLabels], unread: list[Fault]
) -> list[str]:
    """Returns the files that are in no known format."""
    others = []
    for file in files:
        kind = file.rpartition(".")[2].lower()
        try:
            document = _parse(listing, file, kind)
            for name, recognises, read in _READERS[kind]:
                if recognises(document):
                    read(document, file, formats[name])
                    break
            else:
                others.append(file)
        except LabelError as error:
            unread.append(Fault(file, error.cause, error.line))
    return others


def _parse(listing: Listing, file: str, kind: str) -> Any:
    if kind == "json":  # labelme embeds the image.
        return parse_json(listing.read_bytes(file, MAX_DOCUMENT_BYTES))
    limit = MAX_LABEL_BYTES if kind == "xml" and listing.images_for(file) else MAX_DOCUMENT_BYTES
    return parse_xml(listing.read_bytes(file, limit)) if kind == "xml" else listing.read_text(file, limit)


def _read_text_files(
    listing: Listing,
    chosen_yaml: Path | None,
    mapped: Collection[str],
    formats: dict[str, FoundLabels],
    unread: list[Fault],
) -> list[str]:
    name_files = find_name_files(listing, chosen_yaml)
    others = read_yolo(listing.files(".txt"), formats[_YOLO], name_files, mapped)
    for file in filter(is_roboflow_txt, others):
        try:
            text = listing.read_text(file, MAX_DOCUMENT_BYTES)
            read_roboflow_txt(text, file, formats[_ROBOFLOW], name_files, mapped)
        except LabelError as error:
            unread.append(Fault(file, error.cause, error.line))
    return [file for file in others if not is_roboflow_txt(file)]


def _merge(formats: list[FoundLabels]) -> FoundLabels:
    main, *others = sorted(formats, key=lambda found: (-len(found.labels), -len(found.orphans)))
    for other in others:
        taken = 0
        for image, labels in other.labels.items():
            known = main.labels.get(image)
            if known is None or (known.model_labelled and not labels.model_labelled):
                main.labels[image] = labels
                taken += 1
            elif labels.boxes and not (labels.model_labelled or known.boxes or known.error):
                known.error = disagreement(labels, image)
        if doubled := len(other.labels) - taken:
            main.notes.append(f"{doubled:,} images also have {other.format} labels, which were not read.")
        if taken:
            main.format += f" and {other.format}"
            main.class_names |= other.class_names
            main.orphans += other.orphans
        elif other.orphans and not other.labels:
            main.unread.append(other.orphans[0][1])
        main.splits = main.splits or other.splits
    if not main.labels and not main.orphans:
        main.format = "no labels"
    return main
