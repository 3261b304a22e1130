"""Box geometry. A box is x1, y1, x2, y2 in pixels of the upright image."""

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float32]  # [N, 4]


def box_area(boxes: Boxes) -> NDArray[np.float32]:
    return (boxes[:, 2] - boxes[:, 0]).clip(0) * (boxes[:, 3] - boxes[:, 1]).clip(0)


def box_intersection(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    """The area that each pair shares, [N, M]."""
    a, b = first.T[:, :, None], second.T[:, None, :]
    width = np.minimum(a[2], b[2]) - np.maximum(a[0], b[0])
    height = np.minimum(a[3], b[3]) - np.maximum(a[1], b[1])
    shared: NDArray[np.float32] = np.maximum(width, 0) * np.maximum(height, 0)
    return shared


def box_iou(first: Boxes, second: Boxes) -> NDArray[np.float32]:
    """Intersection over union of each pair, [N, M]."""
    shared = box_intersection(first, second)
    union = box_area(first)[:, None] + box_area(second) - shared
    return np.asarray(shared / np.maximum(union, 1e-9), np.float32)


def clip_boxes(boxes: Boxes, width: float, height: float) -> Boxes:
    return np.clip(boxes, 0, np.array([width, height, width, height], np.float32))
