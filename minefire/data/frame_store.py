"""Writes frames as a YOLO source: for harvested video, and for events from the fleet."""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import FileLock

from minefire.core.detections import Detection
from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.core.images import image_size
from minefire.core.settings import read_yaml
from minefire.data.reading.formats.scene_table import SCENE_TABLE, SceneRow, parse_scene_table
from minefire.data.reading.formats.yolo import parse_rows
from minefire.data.reading.geometry import fit_boxes
from minefire.data.reading.labels import ImageLabels, LabelError
from minefire.data.reading.listing import DRAFTS_FOLDER, stem

_HEADER = "image,scene,split,false_alarm"


def safe_name(name: str) -> str:
    """Safe as a file name and as a spreadsheet cell."""
    return re.sub(r"[^\w.-]", "_", name).lstrip(".-") or "_"


class FrameStore:
    """`labels/` holds confirmed labels, `model-labelled/` drafts, and `scenes.csv` each frame's event."""

    def __init__(self, folder: Path, classes: Sequence[str]) -> None:
        self.folder, self.classes = folder, list(classes)
        self._lock = FileLock(folder / ".lock")
        self._scenes: dict[str, SceneRow] = {}
        self._saved: dict[str, SceneRow] = {}

    @classmethod
    def existing(cls, folder: Path) -> Self:
        """The store in `folder`, with the classes that it was made for."""
        if (folder / SCENE_TABLE).is_file() and (folder / "data.yaml").is_file():
            fields = read_yaml(folder / "data.yaml")
            if isinstance(fields, dict) and fields.keys() == {"names"} and isinstance(fields["names"], list):
                return cls(folder, fields["names"])
        raise MinefireError(
            f"{folder}: not a folder that `minefire data harvest` or `minefire fleet collect` wrote"
        )

    def __enter__(self) -> Self:
        description, table = self.folder / "data.yaml", self.folder / SCENE_TABLE
        is_ours = table.is_file() and table.read_bytes().removeprefix(BOM_UTF8).startswith(_HEADER.encode())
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
            write_atomically(table, f"{_HEADER}\n")
        try:
            self._scenes = parse_scene_table(table.read_text(encoding="utf-8-sig"))
        except (LabelError, UnicodeError) as error:
            self._lock.release()
            raise MinefireError(f"{table}: {error}") from None
        self._saved = dict(self._scenes)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._scenes != self._saved:
                write_atomically(self.folder / SCENE_TABLE, self._table())
        finally:
            self._lock.release()

    def _table(self) -> str:
        has_scores = any(row.draft_score is not None for row in self._scenes.values())
        lines = [_HEADER + ",draft_score" * has_scores]
        for image, (scene, split, false_alarm, score) in sorted(self._scenes.items()):
            cells = [image, scene and safe_name(scene), split or "", "yes" if false_alarm else ""]
            lines.append(",".join(cells + ["" if score is None else f"{score:.3f}"] * has_scores))
        return "\n".join(lines) + "\n"

    def __contains__(self, name: str) -> bool:
        return f"images/{safe_name(name)}.jpg" in self._scenes

    def frames(self) -> dict[str, SceneRow]:
        """By name, without those whose image was deleted."""
        return {stem(image): row for image, row in self._scenes.items() if self.image(stem(image)).is_file()}

    def image(self, name: str) -> Path:
        return self.folder / "images" / f"{safe_name(name)}.jpg"

    def read_labels(self, name: str) -> list[Detection]:
        """The frame's confirmed boxes, or else those of its draft, in pixels."""
        file = (
            self.folder / ("labels" if self.is_confirmed(name) else DRAFTS_FOLDER) / f"{safe_name(name)}.txt"
        )
        labels, names = ImageLabels(file.name), dict(enumerate(self.classes))
        try:
            with suppress(FileNotFoundError):
                parse_rows(file.read_text(encoding="utf-8-sig"), labels, lambda at, _: names.get(at, str(at)))
            boxes = fit_boxes(
                labels, *image_size(self.image(name)), self.folder, f"images/{safe_name(name)}.jpg"
            )
        except (LabelError, UnicodeError) as error:
            raise MinefireError(f"{file}: {error}") from None
        return [Detection(each.name, 1.0, each.box) for each in boxes]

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
        image = self.image(name)
        write_atomically(image, jpeg)
        try:
            image_size(image)
        except MinefireError:
            image.unlink()
            raise
        score = None
        if detections is not None:
            detections = list(detections)
            self.write_labels(name, detections, confirmed)
            score = None if confirmed else max((detection.score for detection in detections), default=None)
        self._scenes[f"images/{image.name}"] = SceneRow(
            scene, "train" if train_only else None, false_alarm, score
        )

    def write_labels(self, name: str, detections: Iterable[Detection], confirmed: bool) -> None:
        width, height = image_size(self.image(name))
        draft = self.folder / DRAFTS_FOLDER / f"{safe_name(name)}.txt"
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
