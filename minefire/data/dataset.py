"""Labelled images, as training and evaluation see them."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from minefire.core.boxes import Boxes
from minefire.data.documents import load_document, save_document
from minefire.data.reading.archive import unpack

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class Sample:
    """One image with its boxes, scene and split."""

    path: Path
    width: int
    height: int
    boxes: Boxes
    class_ids: NDArray[np.int64]
    labelled: tuple[bool, ...]  # For each class: would it have a box if it were in the image?
    split: Split
    scene: str
    source: str
    brightness: float  # Mean grey level, 0 to 1
    sha256: str
    model_labelled: bool = False
    false_alarm: bool = False  # Did it fool an earlier model?

    @property
    def is_negative(self) -> bool:
        return len(self.boxes) == 0 and all(self.labelled)


@dataclass(frozen=True, eq=False)
class Dataset:
    """The class names and the samples of all splits."""

    classes: tuple[str, ...]
    samples: tuple[Sample, ...]
    archives: Mapping[Path, Path] = field(default_factory=dict)  # The zip behind each unpacked folder
    root: Path = field(default_factory=Path.cwd)  # The workspace

    def split(self, name: Split) -> list[Sample]:
        return [sample for sample in self.samples if sample.split == name]

    @cached_property
    def digest(self) -> str:
        """A hash of the images, labels, splits and scenes. Moving or renaming files leaves it alone."""
        scenes = defaultdict(list)
        for sample in self.samples:
            scenes[sample.scene].append(sample.sha256)
        rows = sorted(" ".join(sorted(images)) for images in scenes.values())
        return hashlib.sha256("\n".join([self._digest_without_scenes, *rows]).encode()).hexdigest()

    def has_digest(self, digest: str) -> bool:
        """Bundles of format 1, and their workspaces, record a digest that leaves out the scenes."""
        return digest in (self.digest, self._digest_without_scenes)

    @cached_property
    def _digest_without_scenes(self) -> str:
        rows = sorted(
            f"{sample.sha256} {sample.split} {sample.labelled} {sample.false_alarm} "
            f"{sample.class_ids.astype('<i8').tobytes().hex()} {sample.boxes.astype('<f4').tobytes().hex()}"
            for sample in self.samples
        )
        return hashlib.sha256("\n".join([repr(self.classes), *rows]).encode()).hexdigest()

    def save(self, file: Path) -> None:
        """Paths inside `root`, or inside the file's folder, stay valid in any copy of that folder."""
        root = self.root.absolute()
        save_document(
            file,
            {
                "root": os.path.relpath(root.resolve(), file.parent.resolve()),
                "classes": self.classes,
                "samples": [self._describe(sample, root, file.parent.absolute()) for sample in self.samples],
            },
        )

    def _describe(self, sample: Sample, root: Path, beside: Path) -> dict[str, Any]:
        row = vars(sample) | {"boxes": sample.boxes.tolist(), "class_ids": sample.class_ids.tolist()}
        if sample.path.absolute().is_relative_to(beside):
            return row | {"path": portable(sample.path, beside), "beside": True}
        for folder, archive in self.archives.items():
            if sample.path.is_relative_to(folder):
                return row | {"path": portable(sample.path, folder), "archive": portable(archive, root)}
        return row | {"path": portable(sample.path, root)}

    @classmethod
    def load(cls, file: Path) -> "Dataset":
        document = load_document(file)
        root = (file.parent / document["root"]).resolve()
        archives = {row["archive"] for row in document["samples"] if "archive" in row}
        folders = {archive: unpack(root / archive) for archive in archives}
        samples = []
        for row in document["samples"]:
            base = file.parent.absolute() if row.pop("beside", False) else root
            row["path"] = folders.get(row.pop("archive", None), base) / row["path"]
            row["boxes"] = np.array(row["boxes"], np.float32).reshape(-1, 4)
            row["class_ids"] = np.array(row["class_ids"], np.int64)
            row["labelled"] = tuple(row["labelled"])
            samples.append(Sample(**row))
        unpacked = {folder: root / archive for archive, folder in folders.items()}
        return cls(tuple(document["classes"]), tuple(samples), unpacked, root)


def portable(path: Path, root: Path) -> str:
    """Relative to `root` if it lies inside, and absolute otherwise."""
    return path.absolute().as_posix().removeprefix(f"{root.as_posix()}/")
