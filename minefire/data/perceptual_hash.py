"""A perceptual hash that finds near-duplicates through flips, re-encodes, resizing and black bars.

The hash is the pattern of local contrast in a 32×32 grey thumbnail, as 16×16 cosine coefficients.
Local contrast ignores lighting and keeps one bright flame from deciding. Leaving out the first row
and column of coefficients removes lines that cross the whole image, such as bars and horizons,
which unrelated images share. A flip only changes signs, so one comparison covers all four flips.
"""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_limits

from minefire.core.images import Pixels

Hashes = NDArray[np.float32]  # [N, 4, 64]: the coefficients, grouped by which flips change their sign
Groups = NDArray[np.int64]  # [N]: equal numbers mark one group

HASH_SHAPE = (4, 64)
LAYOUT_SHAPE = (8, 8, 3)
DUPLICATE_SIMILARITY = 0.6
_LOW_DETAIL_SIMILARITY = 0.93
_BLACK, _FADED_BLACK, _FLAT = 12, 80, 3  # Grey levels
_ROWS, _COLUMNS = 256, 512  # A tile of comparisons that stays in the processor's cache


def crop_bars(image: Pixels) -> Pixels:
    """Without letterbox or pillarbox bars: black ones, or a pair that a fade has turned dark grey."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    levels = [0]
    for edges in (grey[:, [0, -1]], grey[[0, -1]]):
        if edges.max() <= _FADED_BLACK and np.ptp(edges) <= _FLAT:
            levels.append(int(edges.max()))
    for level in levels:
        x, y, width, height = cv2.boundingRect(
            (cv2.absdiff(grey, np.full_like(grey, level)) > _BLACK).view(np.uint8)
        )
        shares = sorted((width / image.shape[1], height / image.shape[0]))
        if 0.25 < shares[0] < 1 and shares[1] == 1:
            return image[y : y + height, x : x + width]
    return image


def colour_layout(picture: Pixels) -> Pixels:
    """The coarse colours, which outlast small moves of the camera."""
    return np.asarray(cv2.resize(picture, LAYOUT_SHAPE[:2], interpolation=cv2.INTER_AREA), np.uint8)


def layout_similarity(first: Pixels, second: Pixels) -> NDArray[np.float32]:
    """For each pair of layouts, 1 if they are equal and 0 or less if they are unrelated."""
    a, b, pixels = first.astype(np.float32), second.astype(np.float32), (1, 2, 3)
    # The floor keeps two plain images of one colour from passing for each other.
    similar: NDArray[np.float32] = 1 - (((a - b) ** 2).mean(pixels) + 50) / (
        a.var(pixels) + b.var(pixels) + 50
    )
    return similar


def palette_distance(first: Pixels, second: Pixels) -> NDArray[np.float32]:
    """For each pair of layouts, the mean distance from a colour to the nearest in the other (Chamfer).

    It ignores where the colours are, so it outlasts a cut to another view of the same place.
    """
    distances = np.zeros(len(first), np.float32)
    for at, (a, b) in enumerate(zip(first, second, strict=True)):
        apart = cdist(a.reshape(-1, 3), b.reshape(-1, 3), "cityblock") / 3
        distances[at] = (apart.min(0).mean() + apart.min(1).mean()) / 2
    return distances


def perceptual_hash(picture: Pixels) -> tuple[NDArray[np.float32], float]:
    """The hash, and the similarity that a near-duplicate needs, which is higher with little detail."""
    grey = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    small = cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(small, (0, 0), s, borderType=cv2.BORDER_REFLECT) for s in (0.5, 1.5))
    clear_step = min(max(cv2.meanStdDev(small)[1].item() / 10, 1.0), 4.0)  # Smaller in dim footage
    coefficients = cv2.dct(np.tanh((fine - coarse) / clear_step))[1:17, 1:17]
    grouped = coefficients.reshape(8, 2, 8, 2).transpose(1, 3, 0, 2).reshape(HASH_SHAPE)
    strength = cv2.norm(grouped)
    threshold = float(np.interp(strength, (8, 12), (_LOW_DETAIL_SIMILARITY, DUPLICATE_SIMILARITY)))
    return np.asarray(grouped / max(strength, 0.5), np.float32), threshold


def similarity(first: Hashes, second: Hashes) -> NDArray[np.float32]:
    """The correlation of each pair under its best flip, [N, M]."""
    both, horizontal, vertical, neither = first.transpose(1, 0, 2) @ second.transpose(1, 2, 0)
    best: NDArray[np.float32] = np.maximum(
        neither + vertical + np.abs(horizontal + both), neither - vertical + np.abs(horizontal - both)
    )
    return best


def join(groups: Groups, first: NDArray[np.int64], second: NDArray[np.int64]) -> Groups:
    """Merges the group of each image in `first` with that of its partner in `second`."""
    size = int(groups.max(initial=0)) + 1
    links = coo_array((np.ones(len(first), bool), (groups[first], groups[second])), shape=(size, size))
    return np.asarray(connected_components(links, directed=False)[1][groups], np.int64)


# Tiles are too small to share among threads, which would only burn CPU while they wait.
@threadpool_limits.wrap(limits=1, user_api="blas")
def group_near_duplicates(
    hashes: Hashes, thresholds: NDArray[np.float32], known: Groups | None = None
) -> Groups:
    """Groups images that a chain of near-duplicates connects. `known` has the groups of the first images."""
    settled = 0 if known is None else len(known)
    groups = np.arange(len(hashes))
    if known is not None:
        groups[:settled] = np.unique(known, return_inverse=True)[1]
    links, pending = [np.zeros((2, 0), np.int64)], 0
    for top in range(settled, len(hashes), _ROWS):
        rows = slice(top, min(top + _ROWS, len(hashes)))
        for left in range(0, rows.stop, _COLUMNS):
            columns = slice(left, min(left + _COLUMNS, rows.stop))
            if (groups[rows] == groups[left]).all() and (groups[columns] == groups[left]).all():
                continue  # All one scene already, as a fixed camera's frames are
            similar = similarity(hashes[rows], hashes[columns])
            row, column = np.divmod(np.flatnonzero(similar >= DUPLICATE_SIMILARITY), similar.shape[1])
            first, second = row + top, column + left
            new = groups[first] != groups[second]
            new &= similar[row, column] >= np.maximum(thresholds[first], thresholds[second])
            if new.any():
                links.append(np.stack([first[new], second[new]]))
                pending += links[-1].shape[1]
            if pending > len(hashes):  # A join passes over every image, so it waits for as many links.
                groups, links, pending = join(groups, *np.hstack(links)), links[:1], 0
    return join(groups, *np.hstack(links))
