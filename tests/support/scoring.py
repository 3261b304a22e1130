"""Labels and detections made by hand or by a seeded generator, and pycocotools' verdict on them."""

from dataclasses import dataclass

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from minefire.core.detections import Detections

CLASSES = ("fire", "smoke")


@dataclass
class Labels:
    boxes: np.ndarray
    class_ids: np.ndarray
    labelled: tuple
    scene: str


def labels(*rows, labelled=(True, True), scene="scene"):
    """Each row is class id, x1, y1, x2, y2."""
    table = np.array(rows, np.float32).reshape(-1, 5)
    return Labels(table[:, 1:], table[:, 0].astype(np.int64), labelled, scene)


def found(*rows):
    """Each row is class id, x1, y1, x2, y2, score."""
    table = np.array(sorted(rows, key=lambda row: -row[5]), np.float32).reshape(-1, 6)
    return Detections(table[:, 1:5], table[:, 5], table[:, 0].astype(np.int64), CLASSES)


def _random_row(random):
    corner = random.uniform(0, 200, 2)
    return np.array([random.integers(2), *corner, *(corner + random.uniform(30, 150, 2))])


def random_labels(images, seed, per_scene=1):
    random = np.random.default_rng(seed)
    return [
        labels(
            *(_random_row(random) for _ in range(random.integers(4))), scene=f"scene {index // per_scene:04}"
        )
        for index in range(images)
    ]


def random_detections(truths, seed, jitter=8.0, strays=4):
    random = np.random.default_rng(seed)
    detections = []
    for truth in truths:
        rows = [(*_random_row(random), random.uniform(0, 0.6)) for _ in range(random.integers(strays + 1))]
        for class_id, box in zip(truth.class_ids, truth.boxes, strict=True):
            for _ in range(random.integers(3)):
                rows.append((class_id, *(box + random.uniform(-jitter, jitter, 4)), random.uniform(0.2, 1)))
        detections.append(found(*rows))
    return detections


def pycocotools_map(truths, detections):
    """mAP50 and mAP50-95."""

    def rows(sides):
        for image, side in enumerate(sides):
            for index, (x1, y1, x2, y2) in enumerate(side.boxes.tolist()):
                row = {"image_id": image, "category_id": int(side.class_ids[index]), "iscrowd": 0}
                row |= {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
                yield row | ({"score": float(side.scores[index])} if isinstance(side, Detections) else {})

    wanted = COCO()
    wanted.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(truths))],
        "categories": [{"id": class_id} for class_id in range(len(CLASSES))],
        "annotations": [row | {"id": number} for number, row in enumerate(rows(truths), 1)],
    }
    wanted.createIndex()
    evaluator = COCOeval(wanted, wanted.loadRes(list(rows(detections))), "bbox")
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator.stats[1], evaluator.stats[0]
