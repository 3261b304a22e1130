"""Writes what was read from a source as COCO JSON."""

import json
import posixpath
from pathlib import Path
from typing import Any

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.data.findings import Findings
from minefire.data.prepare import report_sources
from minefire.data.reading.source import Source, read_source
from minefire.data.settings import DataSettings

_FAULTS_SHOWN = 20
_DESCRIPTION = "Written by minefire. Boxes are in pixels of the upright image."


def convert(settings: DataSettings, out: Path) -> Findings:
    """Converts the one source in `settings`, or writes nothing if any of its files is unusable."""
    (given,) = settings.sources
    if out.is_file() and _DESCRIPTION.encode() not in out.read_bytes():
        source_path = Path(given.path).resolve()
        if out.resolve().is_relative_to(source_path if source_path.is_dir() else source_path.parent):
            raise MinefireError(f"{out}: would replace a file among the source's own. Choose another name.")
    source = read_source(given, settings.classes, Path.cwd())
    errors = [f"{source.name}/{fault}" for fault in source.faults[:_FAULTS_SHOWN]]
    if len(source.faults) > _FAULTS_SHOWN:
        errors.append(f"{len(source.faults):,} faults in all: `minefire data check` lists them.")
    if source.unknown_classes:
        errors.append(source.unknown_classes)
    findings = report_sources(settings, [source])
    if errors or findings.problems:
        raise MinefireError("\n".join(errors or findings.problems))
    write_atomically(out, json.dumps(_as_coco(source, settings.classes)) + "\n")
    return findings


def _as_coco(source: Source, classes: tuple[str, ...]) -> dict[str, Any]:
    folder = posixpath.commonpath([posixpath.dirname(item.name) for item in source.items])
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, item in enumerate(source.items, 1):
        name = item.name.removeprefix(f"{folder}/")
        images.append({"id": image_id, "file_name": name, "width": item.width, "height": item.height})
        if item.model_labelled:
            images[-1]["model_labelled"] = True
        for class_id, (x1, y1, x2, y2) in zip(item.class_ids, item.boxes, strict=True):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": class_id + 1,
                    "bbox": [round(float(value), 3) for value in (x1, y1, x2 - x1, y2 - y1)],
                    "area": round((x2 - x1) * (y2 - y1), 3),
                    "iscrowd": 0,
                }
            )
    labelled = [any(item.labelled[index] for item in source.items) for index in range(len(classes))]
    return {
        "info": {"description": _DESCRIPTION, "image_folder": folder},
        "categories": [{"id": at + 1, "name": name} for at, name in enumerate(classes) if labelled[at]],
        "images": images,
        "annotations": annotations,
    }
