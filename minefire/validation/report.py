"""The data report: one HTML file that opens offline, and the faults and leaks in full as CSV."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

import numpy as np
import pandas as pd

from minefire.core.detections import Detection
from minefire.core.drawing import draw_detections
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels, read_image
from minefire.core.letterbox import resize_long_side
from minefire.data.dataset import SPLITS, Sample
from minefire.data.prepare import PreparedData
from minefire.data.reading.archive import unpack
from minefire.data.reading.labels import Fault, printable
from minefire.data.reading.location import locate
from minefire.evaluation.documents import write_csv, write_page
from minefire.validation.tables import Tables

T = TypeVar("T")

_FAULTS_SHOWN, _LEAKS_SHOWN, _SCENES_SHOWN, _PER_SCENE, _SAMPLES_SHOWN = 60, 24, 10, 8, 12
_BINS = 20


def write_report(path: Path, prepared: PreparedData, tables: Tables, **verdict: Any) -> None:
    dataset, findings = prepared.dataset, prepared.findings
    places = (locate(source, dataset.root)[0] for source in findings.settings.sources)
    folders = {
        source.name: place if place.is_dir() else unpack(place)
        for source, place in zip(findings.sources, places, strict=True)
    }
    faults = [(source.name, fault) for source in findings.sources for fault in source.faults]
    mends = [(source.name, mend) for source in findings.sources for mend in source.mended]
    for table, rows in (("faults.csv", faults), ("mends.csv", mends)):
        _write_table(path.with_name(table), [{"source": name, **row._asdict()} for name, row in rows])
    _write_table(path.with_name("splits.csv"), [row._asdict() for row in findings.splits])
    _write_table(
        path.with_name("leaks.csv"),
        [dict(image) | {f"twin_{key}": value for key, value in match} for image, match in findings.leaks],
    )
    images, boxes = tables.images, tables.boxes
    write_page(
        path,
        "minefire.validation",
        "data.html.j2",
        findings=findings,
        classes=dataset.classes,
        contents=_count_contents(images),
        plots={
            "Box size, as a share of the image's side": _histogram(
                {name: boxes["size"][boxes.class_id == at] for at, name in enumerate(dataset.classes)}, 1
            ),
            "Brightness": _histogram({name: images.brightness[images.split == name] for name in SPLITS}, 1),
            "The image's long side, in pixels": _long_sides(images),
        },
        fault_count=len(faults),
        faults=[
            (name, fault, _thumbnail(folders[name] / fault.image, 128) if fault.image else None)
            for name, fault in faults[:_FAULTS_SHOWN]
        ],
        mends=_files_by_mend(mends),
        leaks=[
            [(image, _thumbnail(folders[image.source] / image.name, 176)) for image in pair]
            for pair in _spread(findings.leaks, _LEAKS_SHOWN)
        ],
        scenes=[
            (scene, [_thumbnail(sample.path, 128) for sample in _spread(scene, _PER_SCENE)])
            for scene in _largest_scenes(dataset.samples)
        ],
        examples=[(s, _with_boxes(s, dataset.classes)) for s in _spread(dataset.samples, _SAMPLES_SHOWN)],
        **verdict,
    )


def _write_table(path: Path, rows: list[dict[str, Any]]) -> None:
    write_csv(path, [{key: printable(str(cell or "")) for key, cell in row.items()} for row in rows])


def _files_by_mend(mends: list[tuple[str, Fault]]) -> dict[str, list[str]]:
    files: dict[str, dict[str, None]] = defaultdict(dict)
    for source, mend in mends:
        files[mend.cause][f"{source}/{mend.image}"] = None
    return {cause: list(names) for cause, names in files.items()}


def _spread(values: Sequence[T], count: int) -> list[T]:
    return [values[at * len(values) // count] for at in range(count)] if len(values) > count else list(values)


def _thumbnail(path: Path, size: int) -> Pixels | None:
    try:
        return resize_long_side(read_image(path, at_least=size), size)
    except MinefireError:  # It has changed since it was read. The report shows a gap.
        return None


def _with_boxes(sample: Sample, classes: Sequence[str]) -> Pixels | None:
    if (pixels := _thumbnail(sample.path, 320)) is None:
        return None
    boxes = (sample.boxes * pixels.shape[1] / sample.width).tolist()
    names = [classes[at] if at < len(classes) else str(at) for at in sample.class_ids]
    labels = [Detection(name, 1, tuple(box)) for name, box in zip(names, boxes, strict=True)]
    return draw_detections(pixels, labels, scores=False)


def _largest_scenes(samples: Sequence[Sample]) -> list[list[Sample]]:
    scenes = defaultdict(list)
    for sample in samples:
        scenes[sample.scene].append(sample)
    return sorted((s for s in scenes.values() if len(s) > 1), key=len, reverse=True)[:_SCENES_SHOWN]


def _count_contents(images: pd.DataFrame) -> dict[str, dict[str, int]]:
    """Images and boxes by what the image shows, as in Table 2 of the CAPAN paper."""
    contents = sorted(set(images.content), key=lambda name: (name == "nothing", " and " in name, name))
    groups = {unquote(name): images[images.content == name] for name in contents} | {"total": images}
    return {
        name: {f"Images in {split}": int((group.split == split).sum()) for split in SPLITS}
        | {"Images": len(group), "Boxes": int(group.boxes.sum())}
        for name, group in groups.items()
    }


def _histogram(series: dict[str, pd.Series], top: float) -> dict[str, Any]:
    """Each series' share in each bin from 0 to `top`."""
    shares = {
        name: (np.histogram(values, _BINS, (0, top))[0] / max(len(values), 1)).tolist()
        for name, values in series.items()
    }
    return {"series": shares, "top": top, "peak": max(0.01, *(max(bins) for bins in shares.values()))}


def _long_sides(images: pd.DataFrame) -> dict[str, Any]:
    sides = images[["width", "height"]].max(axis=1)
    top = (int(sides.to_numpy().max(initial=0)) // 400 + 1) * 400
    return _histogram({name: sides[images.split == name] for name in SPLITS}, top)
