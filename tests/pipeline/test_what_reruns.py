"""Edits a copy of the package, and reads the hashes that decide what DVC and the trainer do again."""

import os
import subprocess
import sys

import pytest

from minefire.pipeline.scaffold import make_workspace, profile_params
from minefire.pipeline.stages.fingerprint import listing_hash
from support.cli import minefire
from support.workspace import installed_copy, succeeded

TRAINING = {"train@minefire-nano", "train@ppl-yolo-fc", "train@capan"}
FUNCTION = "\n\ndef added():\n    return 1\n"


def fingerprints(folder, edits):
    """`edits` gives the text to add to each file."""
    environment = installed_copy(folder / "code")
    for file, text in edits.items():
        with (folder / "code/minefire" / file).open("a") as source:
            source.write(text)
    make_workspace(folder / "site", profile_params("demo", []))
    succeeded(minefire("stage", "fingerprint", cwd=folder / "site", env=environment))
    return {file.name: file.read_text() for file in (folder / "site/outputs/fingerprints").iterdir()}


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return fingerprints(tmp_path_factory.mktemp("before"), {})


@pytest.mark.parametrize(
    ("edits", "rerun"),
    [
        pytest.param(
            {
                "models/detectors/newcomer.py": FUNCTION,
                "models/catalogue.py": "CATALOGUE['newcomer'] = CATALOGUE['capan']\n",
                "training/trainer.py": "\n\n# A comment\n",
                "evaluation/templates/page.html.j2": "\n{# A comment #}",
                "edge/status.py": FUNCTION,
            },
            set(),
            id="comments, a new detector and the node",
        ),
        pytest.param(
            {"models/detectors/nano.py": FUNCTION, "evaluation/templates/style.css": "p {color: red}"},
            {"train@minefire-nano", "validate", "evaluate", "compare"},
            id="one detector and an included template",
        ),
        pytest.param({"training/trained.py": FUNCTION}, {*TRAINING, "export"}, id="an imported module"),
    ],
)
def test_an_edit_reruns_only_what_imports_it(tmp_path, before, edits, rerun):
    after = fingerprints(tmp_path, edits)
    assert {stage for stage in before if before[stage] != after[stage]} == rerun


def test_layout_and_docstrings_do_not_count_and_a_lazy_import_does(tmp_path):
    environment, core = installed_copy(tmp_path), tmp_path / "minefire/core"

    def code_hash(first, second):
        (core / "first.py").write_text(first)
        (core / "second.py").write_text(second)
        program = "from minefire.core.code_version import code_hash; print(code_hash('core.first'))"
        return subprocess.check_output([sys.executable, "-P", "-c", program], env=environment)

    plain = "def f():\n    from minefire.core import second\n    return second.g('a')\n"
    spaced = 'def f():\n    "Why."\n    from minefire.core import (second,)\n\n    return second.g( "a" )\n'
    assert code_hash(plain, "g = len") == code_hash(spaced, "g = len") != code_hash(plain, "g = str")


def test_any_change_under_a_source_shows_even_through_links(tmp_path):
    source, elsewhere = tmp_path / "source", tmp_path / "elsewhere"
    source.mkdir()
    elsewhere.mkdir()
    (source / "labels").symlink_to(elsewhere)
    (source / "loop").symlink_to(source)
    seen = [listing_hash([source])]
    (elsewhere / "a.txt").write_text("0")
    seen.append(listing_hash([source]))
    (elsewhere / "a.txt").write_text("1")
    os.utime(elsewhere / "a.txt", (1, 1))
    seen.append(listing_hash([source]))
    (elsewhere / "a.txt").rename(elsewhere / "b.txt")
    seen.append(listing_hash([source]))
    assert len(set(seen)) == 4
    assert listing_hash([source]) == seen[-1]
