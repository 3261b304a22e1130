"""Builds small data sets on disk, in the forms that users have them."""

import io
import json

import cv2
import numpy as np
import pytest
from PIL import Image

from minefire.core.images import encode_jpeg

NAMES = "names: [fire, smoke]\n"
FIRE, SMOKE = ("fire", 20, 10, 80, 50), ("smoke", 100, 20, 180, 90)
FIRE_ROW, SMOKE_ROW = "0 0.25 0.3 0.3 0.4\n", "1 0.7 0.55 0.4 0.7\n"
ROWS = FIRE_ROW + SMOKE_ROW


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("minefire.data.cache.user_cache_path", lambda name: tmp_path / "cache" / name)


def view(seed, top=255):
    """A 200×100 image. Different seeds look unrelated."""
    return cv2.resize(np.random.default_rng(seed).integers(0, top, (16, 16, 3), np.uint8), (200, 100))


def jpeg(seed=0, top=255):
    return encode_jpeg(view(seed, top))


def sideways_jpeg(orientation=6):
    """Stored as 100×200, and 200×100 when upright."""
    exif, saved = Image.Exif(), io.BytesIO()
    exif[274] = orientation
    Image.fromarray(np.rot90(view(0))).save(saved, "JPEG", exif=exif)
    return saved.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def yolo(seeds, folder="", rows=ROWS, top=255):
    """One scene for each seed."""
    files = {"data.yaml": NAMES}
    for seed in seeds:
        files[f"{folder}images/{seed}x.jpg"], files[f"{folder}labels/{seed}x.txt"] = jpeg(seed, top), rows
    return files


def split_yolo(train=20, val=6, test=4):
    return (
        yolo(range(train), "train/")
        | yolo(range(100, 100 + val), "val/")
        | yolo(range(200, 200 + test), "test/")
    )


def voc(boxes=(FIRE, SMOKE), size=(200, 100), filename="a.jpg", extra=""):
    objects = "".join(
        f"<object><name>{name}</name>{extra}<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>"
        for name, x1, y1, x2, y2 in boxes
    )
    stated = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{filename}</filename>{stated}{objects}</annotation>"


def coco(boxes=(FIRE, SMOKE), size=(200, 100), file_name="a.jpg", **changes):
    names = ["things", "smoke", "fire"]
    annotations = [
        {"image_id": 7, "category_id": names.index(name), "bbox": [x1, y1, x2 - x1, y2 - y1], **changes}
        for name, x1, y1, x2, y2 in boxes
    ]
    image = {"id": 7, "file_name": file_name, "width": size[0], "height": size[1]}
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    return json.dumps({"images": [image], "categories": categories, "annotations": annotations})


def labelme(*shapes, **changes):
    """Each shape is a name, a type, points and optionally a score."""
    shapes = shapes or [(name, "rectangle", [[x2, y2], [x1, y1]]) for name, x1, y1, x2, y2 in (FIRE, SMOKE)]
    keys = ("label", "shape_type", "points", "score")
    entries = [dict(zip(keys, shape, strict=False)) for shape in shapes]
    image = {"imagePath": "a.jpg", "imageData": None, "imageWidth": 200, "imageHeight": 100}
    return json.dumps({"version": "5.5.0", "flags": {}, "shapes": entries, **image, **changes})


def cvat_box(box, extra='source="manual"'):
    return '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}" {extra}/>'.format(*box, extra=extra)


def cvat(shapes=None, name="a.jpg", extra=""):
    shapes = cvat_box(FIRE) + cvat_box(SMOKE) if shapes is None else shapes
    image = f'<image id="0" name="{name}" width="200" height="100" {extra}>{shapes}</image>'
    return f"<annotations><version>1.1</version>{image}</annotations>"


def region(value, **changes):
    """A result of Label Studio's, from its `value` or from a box."""
    if isinstance(value, tuple):
        name, x1, y1, x2, y2 = value
        value = {"x": x1 / 2, "y": y1, "width": (x2 - x1) / 2, "height": y2 - y1, "rectanglelabels": [name]}
    return {"original_width": 200, "original_height": 100, "image_rotation": 0, "value": value, **changes}


def label_studio(results=None, image="/data/upload/3/0a1b2c3d-a.jpg", **changes):
    results = [region(FIRE), region(SMOKE)] if results is None else results
    return json.dumps([{"id": 1, "data": {"image": image}, "annotations": [{"result": results}], **changes}])


def ndjson(annotations=None, task="detect", **changes):
    rows = {"boxes": [[0, 0.25, 0.3, 0.3, 0.4], [1, 0.7, 0.55, 0.4, 0.7]]}
    dataset = {"type": "dataset", "task": task, "class_names": {"0": "fire", "1": "smoke"}}
    image = {"type": "image", "file": "a.jpg", "split": "train", "annotations": annotations or rows}
    return f"{json.dumps(dataset)}\n{json.dumps(image | changes)}\n"
