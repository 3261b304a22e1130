"""Chooses the drafts that are most worth a person's time, and writes them as a labelling task."""

import json
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from minefire.core.detections import Detection
from minefire.core.errors import MinefireError
from minefire.core.files import atomic_folder
from minefire.core.images import image_size
from minefire.data.frame_store import FrameStore


class Draft(NamedTuple):
    """A frame that waits for a person, with the model's boxes."""

    image: Path
    width: int
    height: int
    detections: list[Detection]


def rank_drafts(store: FrameStore) -> list[str]:
    """The unconfirmed frames: one of each scene before a second of any, and the least confident first.

    Frames with no score come last in their round.
    """
    frames = {name: row for name, row in store.frames().items() if not store.is_confirmed(name)}
    by_score = sorted(
        frames, key=lambda name: (frames[name].draft_score or 2, not store.has_draft(name), name)
    )
    taken: Counter[str] = Counter()
    rounds = {}
    for name in by_score:
        scene = frames[name].scene or name
        rounds[name], taken[scene] = taken[scene], taken[scene] + 1
    return sorted(by_score, key=rounds.__getitem__)


def export_task(store: FrameStore, out: Path, tool: str, limit: int) -> tuple[int, int]:
    """Returns how many frames were written to `out`, and how many are unconfirmed."""
    if out.exists() and (out.is_file() or any(out.iterdir())):  # It may hold a person's work.
        raise MinefireError(f"{out}: is not empty. Choose a new folder.")
    if out.resolve().is_relative_to(store.folder.resolve()):
        raise MinefireError(
            f"{out}: its images would become part of {store.folder}. Choose a folder outside it."
        )
    ranked = rank_drafts(store)
    if not ranked:
        return 0, 0
    drafts = [
        Draft(store.image(n), *image_size(store.image(n)), store.read_labels(n)) for n in ranked[:limit]
    ]
    with atomic_folder(out) as scratch:
        (scratch / "images").mkdir()
        for draft in drafts:
            shutil.copyfile(draft.image, scratch / "images" / draft.image.name)
        for name, text in _WRITERS[tool](drafts, store.classes).items():
            (scratch / name).write_text(text + "\n", encoding="utf-8")
    return len(drafts), len(ranked)


def _label_studio(drafts: Sequence[Draft], classes: Sequence[str]) -> dict[str, str]:
    view = Element("View")
    SubElement(view, "Image", name="image", value="$image", zoom="true")
    control = SubElement(view, "RectangleLabels", name="label", toName="image")
    for name in classes:
        SubElement(control, "Label", value=name)
    tasks = [
        {
            "data": {"image": f"/data/local-files/?d=images/{quote(draft.image.name)}"},
            "predictions": [
                {
                    "model_version": "minefire",
                    "result": [_region(draft, at) for at in range(len(draft.detections))],
                }
            ],
        }
        for draft in drafts
    ]
    return {"tasks.json": json.dumps(tasks, indent=1), "config.xml": _as_text(view)}


def _region(draft: Draft, index: int) -> dict[str, Any]:
    label, _, (x1, y1, x2, y2) = draft.detections[index]
    across, down = 100 / draft.width, 100 / draft.height
    box = {"x": x1 * across, "y": y1 * down, "width": (x2 - x1) * across, "height": (y2 - y1) * down}
    return {
        "id": f"box{index}",
        "type": "rectanglelabels",
        "from_name": "label",
        "to_name": "image",
        "original_width": draft.width,
        "original_height": draft.height,
        "image_rotation": 0,
        "value": box | {"rotation": 0, "rectanglelabels": [label]},
    }


def _cvat(drafts: Sequence[Draft], classes: Sequence[str]) -> dict[str, str]:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for name in classes:
        SubElement(SubElement(labels, "label"), "name").text = name
    # CVAT numbers a task's frames in the order of their names.
    for frame, draft in enumerate(sorted(drafts, key=lambda draft: draft.image.name)):
        size = {"width": str(draft.width), "height": str(draft.height)}
        image = SubElement(root, "image", {"id": str(frame), "name": draft.image.name, **size})
        for label, _, box in draft.detections:
            corners = {
                key: f"{edge:.2f}" for key, edge in zip(("xtl", "ytl", "xbr", "ybr"), box, strict=True)
            }
            SubElement(image, "box", {"label": label, "source": "auto", "occluded": "0", **corners})
    raw_labels = [{"name": name, "type": "rectangle", "attributes": []} for name in classes]
    return {"annotations.xml": _as_text(root), "labels.json": json.dumps(raw_labels, indent=1)}


def _as_text(root: Element) -> str:
    indent(root)
    return tostring(root, encoding="unicode")


_WRITERS: dict[str, Callable[[Sequence[Draft], Sequence[str]], dict[str, str]]] = {
    "label-studio": _label_studio,
    "cvat": _cvat,
}
