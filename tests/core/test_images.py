"""Pictures as thermal cameras and scanners save them."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from minefire.core.errors import MinefireError
from minefire.core.images import image_size, read_image

GREY = np.tile(np.arange(256, dtype=np.uint8), (24, 1))


def saved(values, path):
    Image.fromarray(values).save(path)
    return read_image(path)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("counts.png", (7000 + GREY / 255 * 2500).astype(np.uint16)),
        ("counts.tif", (7000 + GREY / 255 * 2500).astype(">u2")),
        ("centi-celsius.tif", (-2000 + GREY / 255 * 90_000).astype(np.int32)),
        ("kelvin.tif", (290 + GREY / 255 * 500).astype(np.float32)),
        ("unit.tif", (GREY / 255).astype(np.float32)),
    ],
)
def test_thermal_values_give_what_eight_bit_grey_gives(tmp_path, name, values):
    assert (saved(values, tmp_path / name) == GREY[..., None]).all()


@pytest.mark.parametrize("flaw", [np.nan, np.inf, -9999, 65535])
def test_a_dead_pixel_does_not_flatten_the_picture(tmp_path, flaw):
    values = 290 + GREY.astype(np.float32)
    values[5, 100] = flaw
    assert (saved(values, tmp_path / "a.tif")[6:] == GREY[6:, :, None]).all()


def test_a_small_fire_sets_the_range(tmp_path):
    values = 290 + GREY.astype(np.float32) / 255
    values[10:13, 100:103] = 900
    pixels = saved(values, tmp_path / "a.tif")
    assert (pixels[11, 101, 0], pixels[:8].max()) == (255, 0)


def test_a_dim_picture_saved_with_sixteen_bits_stays_dim(tmp_path):
    assert (saved((GREY // 4).astype(np.uint16) * 257, tmp_path / "a.png") == GREY[..., None] // 4).all()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.tif", "RGB", {}),
        ("a.tif", "L", {}),
        ("a.tif", "RGB", {"compression": "tiff_lzw"}),
        ("a.png", "RGB", {}),
        ("a.avif", "RGB", {"quality": 100}),
    ],
)
def test_size_and_pixels_follow_the_orientation(tmp_path, name, mode, options, orientation):
    stored = Image.new(mode, (64, 32))
    stored.paste("white", (0, 0, 16, 16))
    exif = stored.getexif()
    exif[0x0112] = orientation
    stored.save(tmp_path / name, exif=exif.tobytes(), **options)
    upright = ImageOps.exif_transpose(stored)
    assert image_size(tmp_path / name) == upright.size
    assert np.array_equal(read_image(tmp_path / name)[..., 0] > 128, np.asarray(upright.convert("L")) > 128)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_and_no_more(tmp_path, progressive):
    path, noise = tmp_path / "a.jpg", np.random.default_rng(0).integers(0, 255, (64, 96, 3), np.uint8)
    Image.fromarray(noise).save(path, progressive=progressive)
    whole, content = read_image(path), path.read_bytes()
    path.write_bytes(content[:-2])
    assert np.array_equal(read_image(path), whole)
    path.write_bytes(content[:-40])
    with pytest.raises(MinefireError, match="truncated"):
        read_image(path)
