"""From sources on disk to a data set that is safe to train on."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from minefire.core.files import sha256_file
from minefire.core.images import image_size, read_image
from minefire.core.settings import read_yaml
from minefire.data.dataset import SPLITS, Dataset, Sample


def load_dataset(
    path: Path | str, classes: Sequence[str] | None = None, class_map: Mapping[str, str] | None = None
) -> Dataset:
    """Reads a YOLO folder that is already split."""
    root = Path(path).absolute()
    names = read_yaml(root / "data.yaml")["names"]
    names = tuple(names.values() if isinstance(names, dict) else names)
    scenes = {}
    if (root / "scenes.csv").is_file():
        with (root / "scenes.csv").open(encoding="utf-8-sig") as table:
            scenes = {row["image"]: row["scene"] for row in csv.DictReader(table)}
    samples = []
    for split in SPLITS:
        for image in sorted((root / split / "images").glob("*.jpg")):
            width, height = image_size(image)
            text = (root / split / "labels" / f"{image.stem}.txt").read_text(encoding="utf-8-sig")
            rows = np.array(text.split(), np.float32).reshape(-1, 5)
            corners = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2]).clip(0, 1)
            boxes = corners * np.array([width, height] * 2, np.float32)
            scene = scenes.get(image.relative_to(root).as_posix(), image.stem)
            brightness = float(read_image(image, 32).mean() / 255)
            ids, labelled = rows[:, 0].astype(np.int64), (True,) * len(names)
            samples.append(
                Sample(
                    image,
                    width,
                    height,
                    boxes,
                    ids,
                    labelled,
                    split,
                    scene,
                    root.name,
                    brightness,
                    sha256_file(image),
                )
            )
    return Dataset(names, tuple(samples))
