"""The one way to read an image, so that training and prediction see the same upright pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically

Pixels = NDArray[np.uint8]  # [height, width, 3], blue first as in OpenCV

IMAGE_SUFFIXES = frozenset({".bmp", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_QUARTER_TURNS = (5, 6, 7, 8)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = MinefireError(f"{path}: more than the limit of {MAX_PIXELS:,} pixels")
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise MinefireError(f"{path}: not a JPEG, PNG, BMP, TIFF or WebP image") from None
    except (OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise MinefireError(f"{path}: cannot read the image: {cause}") from None


def image_size(path: Path) -> tuple[int, int]:
    """Width and height of the upright image, from its header alone."""
    with _opened(path) as image:
        turned = image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        return (image.height, image.width) if turned else image.size


def read_image(path: Path, at_least: int | None = None) -> Pixels:
    """Decodes the upright image. A cut-off file is an error.

    With `at_least`, a JPEG may come back shrunk, which is far quicker, but with no fewer
    pixels than that on its long side.
    """
    with _opened(path) as image:
        if at_least:
            shrink = at_least / max(image.size)
            image.draft("RGB", (round(image.width * shrink) or 1, round(image.height * shrink) or 1))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I;16"):  # Pillow's own conversion clips these to white.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        colour = image if image.mode == "RGB" else image.convert("RGB")
        return np.asarray(cv2.cvtColor(np.asarray(colour), cv2.COLOR_RGB2BGR), np.uint8)


def encode_jpeg(image: Pixels, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def write_jpeg(path: Path, image: Pixels, quality: int = 90) -> None:
    write_atomically(path, encode_jpeg(image, quality))
