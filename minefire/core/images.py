"""The one way to read an image, so that training and prediction see the same upright pixels."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically

Pixels = NDArray[np.uint8]  # [height, width, 3], BGR as in OpenCV

IMAGE_SUFFIXES = frozenset({".avif", ".bmp", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "AVIF")
_QUARTER_TURNS = (5, 6, 7, 8)
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"


@contextmanager
def _opened(path: Path, content: bytes | None = None) -> Iterator[Image.Image]:
    too_large = MinefireError(f"{path}: more than the limit of {MAX_PIXELS:,} pixels")
    try:
        # Given a name, Pillow maps the file into memory, which scrambles a grey TIFF that is turned.
        with (
            io.BytesIO(content) if content else path.open("rb") as file,
            Image.open(file, formats=_FORMATS) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise MinefireError(f"{path}: not a JPEG, PNG, BMP, TIFF, WebP or AVIF image") from None
    except (OSError, SyntaxError, ValueError, RuntimeError) as error:  # AVIF raises the last.
        cause = getattr(error, "strerror", None) or error
        raise MinefireError(f"{path}: cannot read the image: {cause}") from None


def image_size(path: Path) -> tuple[int, int]:
    """Width and height of the upright image, from its header alone."""
    with _opened(path) as image:
        # Pillow gives a TIFF's size already turned.
        turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in _QUARTER_TURNS
        return (image.height, image.width) if turned else image.size


def read_image(path: Path, at_least: int | None = None) -> Pixels:
    """Decodes the upright image. A cut-off file is an error.

    With `at_least`, a JPEG may come back shrunk, which is far quicker, but with no fewer
    pixels than that on its long side.
    """
    try:
        return _decode(path, at_least)
    except MinefireError as error:
        if "truncated" not in str(error) or not (content := path.read_bytes()).startswith(_JPEG_START):
            raise
        # Some cameras leave out a JPEG's end marker. It is whole if no pixel depends on what is put after it.
        first, second = (
            _decode(path, at_least, content + fill * 64 + _JPEG_END) for fill in (b"\0", b"\xaa")
        )
        if not np.array_equal(first, second):
            raise
        return first


def _decode(path: Path, at_least: int | None, content: bytes | None = None) -> Pixels:
    with _opened(path, content) as image:
        if at_least:
            shrink = at_least / max(image.size)
            image.draft("RGB", (round(image.width * shrink) or 1, round(image.height * shrink) or 1))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these.
            return stretch_to_pixels(np.asarray(image))
        colour = image if image.mode == "RGB" else image.convert("RGB")
        return np.asarray(cv2.cvtColor(np.asarray(colour), cv2.COLOR_RGB2BGR), np.uint8)


def stretch_to_pixels(values: NDArray[Any]) -> Pixels:
    """Maps 16-bit or float grey, such as a thermal camera's counts or kelvin, from its own range to 0-255."""
    levels = values.astype(np.float32)
    known = np.isfinite(levels)
    levels[~known] = levels[known].min() if known.any() else 0
    if values.dtype.kind == "u" and (levels.min() == levels.max() or not (values % 257).any()):
        levels /= 257  # An 8-bit picture that was saved with 16 bits, or one with no range
    else:
        # A dead or hot pixel, far outside the range of the median-filtered picture, must not set the range.
        smooth = cv2.medianBlur(levels, 3)
        reach = np.ptp(smooth) or np.inf
        sound = levels[(levels >= smooth.min() - reach) & (levels <= smooth.max() + reach)]
        levels = (levels - sound.min()) * (255 / (np.ptp(sound) or 1))
    grey = np.clip(levels.round(), 0, 255).astype(np.uint8)
    return np.asarray(cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), np.uint8)


def encode_jpeg(image: Pixels, quality: int = 90) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def write_jpeg(path: Path, image: Pixels, quality: int = 90) -> None:
    write_atomically(path, encode_jpeg(image, quality))


def compressed(image: Pixels, quality: int) -> Pixels:
    """The image with the artefacts of JPEG at this quality."""
    encoded = np.frombuffer(encode_jpeg(image, quality), np.uint8)
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.uint8)
