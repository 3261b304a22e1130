"""Each image's size, SHA-256, brightness and perceptual hash, cached so that a file is decoded once."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from minefire.core.errors import MinefireError
from minefire.core.files import sha256_file
from minefire.core.images import image_size, read_image
from minefire.core.progress import progress
from minefire.data.cache import ArrayCache
from minefire.data.perceptual_hash import (
    HASH_SHAPE,
    LAYOUT_SHAPE,
    colour_layout,
    crop_bars,
    perceptual_hash,
)

ImageInfo = NDArray[np.void]
IMAGE_INFO = np.dtype(
    [
        ("stamp", np.int64, 4),
        ("sha256", "S64"),
        ("size", np.int32, 2),
        ("brightness", np.float32),
        ("hash", np.float16, HASH_SHAPE),
        ("threshold", np.float32),
        ("layout", np.uint8, LAYOUT_SHAPE),
    ]
)
_MAX_THREADS = 8
_BATCH = 32


def read_image_info(root: Path, images: list[str]) -> tuple[ImageInfo, dict[str, str]]:
    """One row for each image, and the cause for each image that cannot be decoded."""
    cache = ArrayCache("info", str(root.resolve()), IMAGE_INFO)
    cached = cache.load()
    stamps = [_stamp(f"{root}/{image}") for image in images]
    row_of = {tuple(stamp): row for row, stamp in enumerate(cached["stamp"].tolist())}
    rows = np.array([row_of.get(stamp, -1) for stamp in stamps], np.int64)
    info = np.zeros(len(images), IMAGE_INFO)
    info[rows >= 0] = cached[rows[rows >= 0]]
    causes: dict[str, str] = {}

    def examine(batch: list[int]) -> int:
        for index in batch:
            path = root / images[index]
            try:
                info[index] = (stamps[index], *_examine(path))
            except MinefireError as error:
                causes[images[index]] = str(error).removeprefix(f"{path}: ")
        return len(batch)

    new = np.flatnonzero(rows < 0).tolist()
    threads = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    with threads, progress(None, f"Reading {root.name}", total=len(new), unit="image") as bar:
        for done in threads.map(examine, [new[at : at + _BATCH] for at in range(0, len(new), _BATCH)]):
            bar.update(done)
    if len(new) > len(causes):
        cache.save(info[info["sha256"] != b""])
    return info, causes


def _stamp(path: str) -> tuple[int, ...]:
    """Changes with the file, even under a tool that puts the modification time back."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:  # Decoding will fail too, and name the cause.
        return (0, 0, 0, 0)
    return (status.st_ino % 2**63, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _examine(path: Path) -> tuple[object, ...]:
    picture = crop_bars(read_image(path, at_least=64))
    blue, green, red, _ = cv2.mean(picture)
    brightness = (0.114 * blue + 0.587 * green + 0.299 * red) / 255
    return sha256_file(path), image_size(path), brightness, *perceptual_hash(picture), colour_layout(picture)
