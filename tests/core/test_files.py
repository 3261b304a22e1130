import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from minefire.core.bundle import parse_manifest, verify_bundle
from minefire.core.bundle_folder import install_bundle, staging_folder
from minefire.core.errors import MinefireError
from minefire.core.files import atomic_file
from minefire.core.images import image_size, read_image
from minefire.core.settings import read_yaml
from support.bundles import colour_bundle
from support.fuzz import damaged_bytes, damaged_json


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "record"
    path.write_text("old")
    with pytest.raises(OSError, match="full"), atomic_file(path) as scratch:
        scratch.write_text("half")
        raise OSError("disk full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("record", "old")]


def test_a_full_disk_is_reported_with_the_files_name(tmp_path):
    with pytest.raises(OSError, match=r"No space left on device.*record"), atomic_file(tmp_path / "record"):
        Path("/dev/full").write_bytes(b"half")


def test_a_phone_photo_is_turned_upright(tmp_path):
    stored = Image.new("RGB", (60, 20))
    stored.paste((255, 0, 0), (0, 0, 20, 20))
    exif = stored.getexif()
    exif[0x0112] = 6
    stored.save(tmp_path / "a.jpg", exif=exif)
    upright = read_image(tmp_path / "a.jpg")
    assert image_size(tmp_path / "a.jpg") == (20, 60) == upright.shape[1::-1]
    assert upright[5, 10, 2] > 200 > 50 > upright[50, 10, 2]


def test_sixteen_bit_grey_keeps_its_levels(tmp_path):
    Image.fromarray(np.full((8, 8), 0x4000, np.uint16)).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png")[0, 0].tolist() == [0x40] * 3


def test_a_cut_off_image_is_an_error(tmp_path):
    path = tmp_path / "a.jpg"
    Image.effect_noise((200, 200), 50).save(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(MinefireError, match=r"a\.jpg.*truncated"):
        read_image(path)


def test_a_yaml_error_does_not_quote_a_password(tmp_path):
    (tmp_path / "node.yaml").write_text("password: hunter2\npassword: hunter3\n")
    with pytest.raises(MinefireError, match=r"line 2.*duplicate") as raised:
        read_yaml(tmp_path / "node.yaml")
    assert "hunter" not in str(raised.value)


@pytest.fixture
def manifest(tmp_path):
    return json.loads((colour_bundle(tmp_path / "bundle") / "manifest.json").read_text())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 99, "novelty": 1}, "newer than this minefire"),
        ({"files": {"../escape": {"sha256": "0" * 64, "size": 1}}}, "should match pattern"),
        ({"files": {}}, "no hash for"),
        ({"thresholds": {"fire": 0.5}}, "one threshold"),
    ],
)
def test_a_bad_manifest_is_refused(manifest, change, cause):
    with pytest.raises(MinefireError, match=cause):
        parse_manifest(json.dumps(manifest | change).encode(), "manifest.json")


@settings(
    max_examples=1000, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow]
)
@given(st.data())
def test_any_manifest_is_read_whole_or_refused_by_name(manifest, data):
    changed = data.draw(damaged_json(manifest) | damaged_bytes(json.dumps(manifest).encode()))
    try:
        read = parse_manifest(changed, "origin")
    except MinefireError as error:
        assert str(error).startswith("origin: ")
    else:
        assert parse_manifest(read.model_dump_json().encode(), "origin") == read


def test_a_bundle_replaces_a_bundle_and_spares_other_files(tmp_path):
    folder = colour_bundle(tmp_path / "bundle", name="old")
    (folder / "notes.txt").write_text("mine")
    install_bundle(colour_bundle(staging_folder(folder), name="new", score=0.5), folder)
    assert verify_bundle(folder).model == "new"
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_folder_of_other_files_is_not_made_a_bundle(tmp_path):
    (tmp_path / "photo.jpg").touch()
    with pytest.raises(MinefireError, match="not a bundle"):
        staging_folder(tmp_path)
