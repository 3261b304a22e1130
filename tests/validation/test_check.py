"""The verdict and the report."""

import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest

from minefire.data.prepare import prepare, settings_for
from minefire.validation.check import check_data
from support.cli import minefire
from support.label_sets import FIRE_ROW, ROWS, jpeg, split_yolo, write, yolo

HOSTILE = "<img src=x onerror=alert(1)>"


def prepared_from(tmp_path, files, name="set", **options):
    return prepare(settings_for(write(tmp_path / name, files), **options), tmp_path, None)


def test_drift_is_measured_from_the_last_version_that_passed(tmp_path):
    state, report = tmp_path / "state", tmp_path / "report"
    verdict = check_data(prepared_from(tmp_path, split_yolo()), report, state)
    assert verdict.passed
    assert verdict.splits["val"] == {"images": 6, "scenes": 6, "boxes": {"fire": 6, "smoke": 6}}
    accepted = (state / "accepted.json").read_bytes()
    verdict = check_data(prepared_from(tmp_path, yolo(range(10), top=40), "dark"), report, state)
    assert [problem.split(" since")[0] for problem in verdict.problems] == [
        "Drift in brightness",
        "Drift in lost images",
    ]
    assert (state / "accepted.json").read_bytes() == accepted


def test_each_expectation_can_fail(tmp_path):
    prepared = prepared_from(tmp_path, split_yolo(test=1) | {"test/labels/200x.txt": FIRE_ROW})
    val = prepared.dataset.split("val")[0]
    changes = [
        {"scene": val.scene},
        {"sha256": val.sha256},
        {"split": "val", "model_labelled": True},
        {"brightness": np.nan},
        {"boxes": np.array([[0, 0, 900, 9], [5, 5, 5, 9]], np.float32)},
        {"class_ids": np.array([0, 7])},
    ]
    broken = [
        replace(s, **change) for s, change in zip(prepared.dataset.split("train"), changes, strict=False)
    ]
    dataset = replace(prepared.dataset, samples=(*broken, val, *prepared.dataset.split("test")))
    verdict = check_data(replace(prepared, dataset=dataset), tmp_path / "report", None)
    expected = [
        "scene is in two",
        "image is in two",
        "Model-labelled",
        "no brightness",
        "outside",
        "no width",
    ]
    expected += ["unknown class", "No smoke box is in test"]
    assert len(verdict.problems) == len(expected)
    assert all(words in verdict.summary for words in expected)


@pytest.mark.parametrize(
    ("files", "problem"),
    [({"README.md": ""}, "No usable images"), (yolo(range(9), rows=""), "no usable boxes")],
)
def test_nothing_is_not_a_pass(files, problem, tmp_path):
    verdict = check_data(prepared_from(tmp_path, files), tmp_path / "report", None)
    assert not verdict.passed and problem in verdict.summary


def test_names_stay_text_and_no_page_loads_anything_remote(tmp_path):
    files = split_yolo() | {f"{HOSTILE}.jpg": jpeg(300), "=1+1\udcff.jpg": jpeg(301)}
    files |= {f"train/images/{HOSTILE}.jpg": jpeg(200), f"train/labels/{HOSTILE}.txt": ROWS}
    prepared = prepared_from(tmp_path, files, HOSTILE, classes=["fire", "smoke", HOSTILE])
    check_data(prepared, tmp_path / "report", None)
    pages = {page: page.read_text() for page in (tmp_path / "report").rglob("*.html")}
    assert len(pages) > 4 and "&lt;img src=x" in pages[tmp_path / "report/report.html"]
    for page, text in pages.items():
        assert "<img src=x" not in text, page
        assert "default-src 'none'" in text and not re.search(r"<(script|link|img)[^>]*https?://", text), page
    assert ",'=1+1" in (tmp_path / "report/faults.csv").read_text()


def test_command_reports_an_unknown_class_and_a_leak_at_once(tmp_path):
    files = split_yolo() | {"train/images/0x.jpg": jpeg(200), "data.yaml": "names: [fire, haze]"}
    done = minefire("data", "check", write(tmp_path / "set", files), "--json", cwd=tmp_path)
    verdict = json.loads(done.stdout)
    assert done.returncode == 1 and "--map haze=" in verdict["problems"][0]
    assert verdict["leaks"][0]["twin"]["name"] == "train/images/0x.jpg"
    assert (tmp_path / verdict["report"]).is_file()


def test_a_set_with_one_class_passes_and_the_report_names_its_files(tmp_path):
    files = {name: FIRE_ROW if name.endswith(".txt") else content for name, content in split_yolo().items()}
    files |= {"train/labels/3x.txt": FIRE_ROW * 2, "train/images/4x.jpg": jpeg(100)}
    done = minefire("data", "check", write(tmp_path / "set", files), cwd=tmp_path)
    assert done.returncode == 0 and "for fire. The split has no leak that minefire recognises" in done.stdout
    report = tmp_path / "data-report"
    assert "train/labels/3x.txt,removed a repeated row" in (report / "mends.csv").read_text()
    assert "set/train/images/3x.jpg" in (report / "report.html").read_text()
    splits = {
        row["image"]: row["split"] for row in csv.DictReader((report / "splits.csv").read_text().splitlines())
    }
    assert (len(splits), splits["val/images/100x.jpg"], splits["train/images/4x.jpg"]) == (30, "val", "")
    links = re.findall(r'<a href="([^"]+)">(\w+)<', (report / "data-docs/index.html").read_text())
    assert [name for _, name in links] == ["boxes", "images", "splits"]
    assert all("Succeeded" in (report / "data-docs" / link).read_text() for link, _ in links)
