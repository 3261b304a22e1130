"""Tells near-duplicate images by their look, through flips, re-encodes, resizing and black bars.

A look is the pattern of local contrast in a 32×32 grey thumbnail, as 16×16 cosine coefficients.
Local contrast ignores lighting and keeps one bright flame from deciding. Leaving out the first row
and column of coefficients removes lines that cross the whole image, such as bars and horizons,
which unrelated images share. A flip only changes signs, so one comparison covers all four flips.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from minefire.core.images import Pixels

Looks = NDArray[np.float32]  # [N, 4, 64]: the coefficients, grouped by which flips change their sign
Groups = NDArray[np.int64]  # [N]: equal numbers mark one group

LOOK_SHAPE = (4, 64)
LAYOUT_SHAPE = (8, 8, 3)
TWIN_LIKENESS = 0.6
_SPARSE_TWIN_LIKENESS = 0.93
_BLACK = 12
_ROWS, _COLUMNS = 256, 512  # A tile of comparisons that stays in the processor's cache


def without_bars(image: Pixels) -> Pixels:
    x, y, width, height = cv2.boundingRect((cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) > _BLACK).view(np.uint8))
    shares = sorted((width / image.shape[1], height / image.shape[0]))
    return image[y : y + height, x : x + width] if shares[0] > 0.25 and shares[1] == 1 else image


def describe_layout(picture: Pixels) -> Pixels:
    """The coarse colours, which outlast small moves of the camera."""
    return np.asarray(cv2.resize(picture, LAYOUT_SHAPE[:2], interpolation=cv2.INTER_AREA), np.uint8)


def layout_likeness(first: Pixels, second: Pixels) -> NDArray[np.float32]:
    """For each pair of layouts, 1 if they are equal and 0 or less if they are unrelated."""
    a, b, pixels = first.astype(np.float32), second.astype(np.float32), (1, 2, 3)
    # The floor keeps two plain images of one colour from passing for each other.
    alike: NDArray[np.float32] = 1 - (((a - b) ** 2).mean(pixels) + 50) / (a.var(pixels) + b.var(pixels) + 50)
    return alike


def describe_look(picture: Pixels) -> tuple[NDArray[np.float32], float]:
    """The look, and the likeness that a twin needs: more if there is little to go by."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    small = cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(small, (0, 0), s, borderType=cv2.BORDER_REFLECT) for s in (0.5, 1.5))
    clear_step = min(max(cv2.meanStdDev(small)[1].item() / 10, 1.0), 4.0)  # Smaller in dim footage
    coefficients = cv2.dct(np.tanh((fine - coarse) / clear_step))[1:17, 1:17]
    look = coefficients.reshape(8, 2, 8, 2).transpose(1, 3, 0, 2).reshape(LOOK_SHAPE)
    strength = cv2.norm(look)
    needed = float(np.interp(strength, (8, 12), (_SPARSE_TWIN_LIKENESS, TWIN_LIKENESS)))
    return np.asarray(look / max(strength, 0.5), np.float32), needed


def likeness(first: Looks, second: Looks) -> NDArray[np.float32]:
    """The correlation of each pair under its best flip, [N, M]."""
    both, mirror, upend, steady = first.transpose(1, 0, 2) @ second.transpose(1, 2, 0)
    best: NDArray[np.float32] = np.maximum(
        steady + upend + np.abs(mirror + both), steady - upend + np.abs(mirror - both)
    )
    return best


def join(groups: Groups, first: NDArray[np.int64], second: NDArray[np.int64]) -> Groups:
    """Merges the group of each image in `first` with that of its partner in `second`."""
    size = int(groups.max(initial=0)) + 1
    links = coo_array((np.ones(len(first), bool), (groups[first], groups[second])), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][groups], np.int64)


def group_twins(looks: Looks, needed: NDArray[np.float32], known: Groups | None = None) -> Groups:
    """Groups images that a chain of twins connects. `known` has the groups of the first images."""
    settled = 0 if known is None else len(known)
    groups = np.arange(len(looks))
    if known is not None:
        groups[:settled] = np.unique(known, return_inverse=True)[1]
    for top in range(settled, len(looks), _ROWS):
        rows = slice(top, min(top + _ROWS, len(looks)))
        for left in range(0, rows.stop, _COLUMNS):
            columns = slice(left, min(left + _COLUMNS, rows.stop))
            alike = likeness(looks[rows], looks[columns])
            row, column = np.divmod(np.flatnonzero(alike >= TWIN_LIKENESS), alike.shape[1])
            first, second = row + top, column + left
            new = groups[first] != groups[second]
            new &= alike[row, column] >= np.maximum(needed[first], needed[second])
            if new.any():
                groups = join(groups, first[new], second[new])
    return groups
