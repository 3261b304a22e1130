"""Writes frames as a YOLO source: for harvested video, and for events from the fleet."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from filelock import FileLock

from minefire.core.detections import Detection
from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.core.images import image_size
from minefire.core.settings import read_yaml
from minefire.data.reading.formats.scene_table import SCENE_TABLE, SceneRow, parse_scene_table
from minefire.data.reading.labels import LabelError
from minefire.data.reading.listing import DRAFTS_FOLDER

_HEADER = "image,scene,split,false_alarm\n"


def safe_name(name: str) -> str:
    """Safe as a file name and as a spreadsheet cell."""
    return re.sub(r"[^\w.-]", "_", name).lstrip(".-") or "_"


class FrameStore:
    """`labels/` holds confirmed labels, `model-labelled/` drafts, and `scenes.csv` each frame's event."""

    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        self.folder, self.classes = folder, list(classes)
        self._lock = FileLock(folder / ".lock")
        self._scenes: dict[str, SceneRow] = {}

    def __enter__(self) -> Self:
        description, table = self.folder / "data.yaml", self.folder / SCENE_TABLE
        is_ours = table.is_file() and table.read_bytes().startswith(_HEADER.strip().encode())
        if not is_ours and any(self.folder.glob("[!.]*")):
            raise MinefireError(f"{self.folder}: holds other files. Choose a new or an empty folder.")
        if is_ours and read_yaml(description) != {"names": self.classes}:
            raise MinefireError(
                f"{description}: its classes are not {', '.join(self.classes)}. Choose a new folder."
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        self._lock.acquire()
        if not table.is_file():
            write_atomically(description, f"names: {json.dumps(self.classes)}\n")
            write_atomically(table, _HEADER)
        try:
            self._scenes = parse_scene_table(table.read_text(encoding="utf-8-sig"))
        except (LabelError, UnicodeError) as error:
            self._lock.release()
            raise MinefireError(f"{table}: {error}") from None
        return self

    def __exit__(self, *_: object) -> None:
        rows = [
            f"{image},{scene and safe_name(scene)},{split or ''},{'yes' if false_alarm else ''}\n"
            for image, (scene, split, false_alarm) in sorted(self._scenes.items())
        ]
        try:
            write_atomically(self.folder / SCENE_TABLE, _HEADER + "".join(rows))
        finally:
            self._lock.release()

    def __contains__(self, name: str) -> bool:
        return f"images/{safe_name(name)}.jpg" in self._scenes

    def is_confirmed(self, name: str) -> bool:
        return (self.folder / "labels" / f"{safe_name(name)}.txt").exists()

    def has_draft(self, name: str) -> bool:
        return (self.folder / DRAFTS_FOLDER / f"{safe_name(name)}.txt").exists()

    def remove(self, name: str) -> None:
        name = safe_name(name)
        for file in (f"labels/{name}.txt", f"{DRAFTS_FOLDER}/{name}.txt", f"images/{name}.jpg"):
            (self.folder / file).unlink(missing_ok=True)
        self._scenes.pop(f"images/{name}.jpg", None)

    def add(
        self,
        name: str,
        jpeg: bytes,
        scene: str,
        detections: Iterable[Detection] | None,
        confirmed: bool,
        train_only: bool = False,
        false_alarm: bool = False,
    ) -> None:
        """Adds or updates a frame. With no `detections` it waits for labels; an empty list says "nothing"."""
        name = safe_name(name)
        image = self.folder / "images" / f"{name}.jpg"
        write_atomically(image, jpeg)
        try:
            width, height = image_size(image)
        except MinefireError:
            image.unlink()
            raise
        self._scenes[f"images/{image.name}"] = SceneRow(scene, "train" if train_only else None, false_alarm)
        if detections is None:
            return
        draft = self.folder / DRAFTS_FOLDER / f"{name}.txt"
        rows = "".join(self._row(detection, width, height) for detection in detections)
        write_atomically(self.folder / "labels" / draft.name if confirmed else draft, rows)
        if confirmed:
            draft.unlink(missing_ok=True)

    def _row(self, detection: Detection, width: int, height: int) -> str:
        sides = (width, height) * 2
        x1, y1, x2, y2 = (
            min(max(edge / side, 0), 1) for edge, side in zip(detection.box, sides, strict=True)
        )
        if detection.label not in self.classes or min((x2 - x1) * width, (y2 - y1) * height) < 1:
            return ""
        values = ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1)
        return f"{self.classes.index(detection.label)} {' '.join(f'{value:.6f}' for value in values)}\n"
