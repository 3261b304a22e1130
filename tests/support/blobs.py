"""Labelled images of orange blobs, on which `colour_bundle` gives known scores."""

import numpy as np

from minefire.core.files import sha256_file
from minefire.core.images import write_jpeg
from minefire.data.dataset import Dataset, Sample
from support.bundles import orange_frame

NOWHERE = (0, 0, 0, 0)


def blob_sample(path, split, blob, label, source="blobs"):
    """An image with a blob at `blob` and a fire labelled at `label`. Either may be None."""
    write_jpeg(path, orange_frame(blob or NOWHERE))
    boxes = np.array([label] if label else [], np.float32).reshape(-1, 4)
    class_ids = np.zeros(len(boxes), np.int64)
    return Sample(
        path, 320, 192, boxes, class_ids, (True, True), split, path.stem, source, 0.16, sha256_file(path)
    )


def blob_dataset(folder, splits=("val", "test"), source="blobs"):
    """Each split: 12 fires that show, 4 that do not, 1 lamp and 3 calm images."""
    samples = []
    for split in splits:
        boxes = [(16 + 8 * step, 32, 96 + 8 * step, 112) for step in range(16)]
        cases = [(box, box) for box in boxes[:12]] + [(None, box) for box in boxes[12:]]
        for number, (blob, label) in enumerate([*cases, (boxes[0], None), *[(None, None)] * 3]):
            samples.append(blob_sample(folder / f"{split}-{number:02}.jpg", split, blob, label, source))
    return Dataset(("fire", "smoke"), tuple(samples))
