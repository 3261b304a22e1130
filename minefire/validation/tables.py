"""The data set as tables: one row for each image, each box and each split.

Data Docs renders cell values as HTML, so every text that comes from a user is percent-encoded here.
"""

from dataclasses import dataclass
from functools import cache
from urllib.parse import quote

import numpy as np
import pandas as pd

from minefire.data.dataset import SPLITS, Dataset


@cache
def escaped(text: str) -> str:
    return quote(text, safe="/ ", errors="surrogateescape")


@dataclass(frozen=True)
class Tables:
    """The data frames that the suites check."""

    images: pd.DataFrame
    boxes: pd.DataFrame
    splits: pd.DataFrame


def make_tables(dataset: Dataset) -> Tables:
    samples = dataset.samples
    images = pd.DataFrame(
        {
            column: np.array([getattr(sample, column) for sample in samples], kind)
            for column, kind in (
                ("width", int),
                ("height", int),
                ("brightness", float),
                ("model_labelled", bool),
            )
        }
    )
    images["split"] = pd.Series([sample.split for sample in samples], dtype=object)
    images["content"] = [_content(frozenset(s.class_ids.tolist()), dataset.classes) for s in samples]
    images["scene"] = pd.factorize(np.array([sample.scene for sample in samples], object))[0]
    images["sha256"] = pd.Series([sample.sha256 for sample in samples], dtype=object)
    images["boxes"] = np.array([len(sample.boxes) for sample in samples], int)
    images["held_out_draft"] = images.model_labelled & (images.split != "train")
    for shared in ("scene", "sha256"):
        images[f"splits_of_{shared}"] = images.groupby(shared).split.transform("nunique")

    owner = images.loc[images.index.repeat(images.boxes)]
    corners = np.concatenate([np.zeros((0, 4)), *(sample.boxes for sample in samples)])
    corners /= owner[["width", "height"] * 2].to_numpy()
    boxes = pd.DataFrame(corners, columns=["x1", "y1", "x2", "y2"])
    boxes["width"], boxes["height"] = boxes.x2 - boxes.x1, boxes.y2 - boxes.y1
    boxes["size"] = np.sqrt((boxes.width * boxes.height).abs())
    boxes["class_id"] = np.concatenate([np.zeros(0, int), *(sample.class_ids for sample in samples)])
    boxes["split"] = owner.split.to_numpy()

    splits = pd.DataFrame({"split": SPLITS})
    splits["images"] = [int((images.split == split).sum()) for split in SPLITS]
    splits["scenes"] = [images.scene[images.split == split].nunique() for split in SPLITS]
    for class_id, name in enumerate(dataset.classes):
        counts = boxes.split[boxes.class_id == class_id].value_counts()
        splits[box_column(name)] = [int(counts.get(split, 0)) for split in SPLITS]
    return Tables(images, boxes, splits)


def box_column(class_name: str) -> str:
    return f"{escaped(class_name)} boxes"


@cache
def _content(class_ids: frozenset[int], classes: tuple[str, ...]) -> str:
    names = [escaped(name) for class_id, name in enumerate(classes) if class_id in class_ids]
    return f"only {names[0]}" if len(names) == 1 else " and ".join(names) or "nothing"
