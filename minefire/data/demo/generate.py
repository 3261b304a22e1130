"""Writes generated roadway scenes as a YOLO data set."""

from pathlib import Path

import numpy as np

from minefire.core.detections import Detection
from minefire.core.errors import MinefireError
from minefire.core.files import atomic_folder
from minefire.core.images import encode_jpeg
from minefire.core.progress import progress
from minefire.synthetic.scene import (
    CLASSES,
    FRAME_SIZE,
    draw_scene,
)

# Both are dealt in turn. Their lengths share no factor, so each split gets every kind of scene.
_CONTENTS = (("smoke", "fire"), ("fire",), (), ("smoke",))
_SPLITS = ("train", "val", "test", "train", "train", "train", "train")


def is_generated(image: Path) -> bool:
    return image.match("*/images/roadway-?????*.jpg")  # A workspace adds a hash to the name.


def generate_demo(folder: Path, images: int, seed: int) -> None:
    """Fills `folder`, replacing an earlier demo set. The same seed gives the same files."""
    if folder.is_dir() and any(folder.iterdir()) and not any(folder.glob("train/images/roadway-*.jpg")):
        raise MinefireError(f"{folder}: holds files that are not demo scenes. Name an empty folder.")
    with atomic_folder(folder) as scratch:
        for split in set(_SPLITS):
            (scratch / split / "images").mkdir(parents=True)
            (scratch / split / "labels").mkdir()
        scenes = ["image,scene"]
        for index in progress(range(images), "Drawing demo scenes"):
            image, boxes = draw_scene(_CONTENTS[index % len(_CONTENTS)], np.random.default_rng([seed, index]))
            split, name = _SPLITS[index % len(_SPLITS)], f"roadway-{index:05}"
            (scratch / split / "images" / f"{name}.jpg").write_bytes(encode_jpeg(image))
            (scratch / split / "labels" / f"{name}.txt").write_text("".join(map(_yolo_line, boxes)))
            scenes.append(f"{split}/images/{name}.jpg,{name}")
        (scratch / "scenes.csv").write_text("\n".join(scenes) + "\n")
        (scratch / "data.yaml").write_text(
            f"train: train/images\nval: val/images\ntest: test/images\nnames: [{', '.join(CLASSES)}]\n"
        )


def _yolo_line(detection: Detection) -> str:
    x1, y1, x2, y2 = np.divide(detection.box, FRAME_SIZE * 2)
    numbers = ((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1)
    return f"{CLASSES.index(detection.label)} {' '.join(f'{number:.5f}' for number in numbers)}\n"
