import os
from pathlib import Path

import minefire
from minefire.pipeline.fingerprints import STAGE_CODE, files_fingerprint


def test_every_part_named_exists():
    root = Path(minefire.__file__).parent
    assert all((root / part).exists() for parts in STAGE_CODE.values() for part in parts)


def test_any_change_under_a_source_shows_even_through_links(tmp_path):
    source, elsewhere = tmp_path / "source", tmp_path / "elsewhere"
    source.mkdir()
    elsewhere.mkdir()
    (source / "labels").symlink_to(elsewhere)
    (source / "loop").symlink_to(source)
    seen = [files_fingerprint([source])]
    (elsewhere / "a.txt").write_text("0")
    seen.append(files_fingerprint([source]))
    (elsewhere / "a.txt").write_text("1")
    os.utime(elsewhere / "a.txt", (1, 1))
    seen.append(files_fingerprint([source]))
    (elsewhere / "a.txt").rename(elsewhere / "b.txt")
    seen.append(files_fingerprint([source]))
    assert len(set(seen)) == 4
    assert files_fingerprint([source]) == seen[-1]
