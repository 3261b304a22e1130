import json
import shutil
from pathlib import Path

import pytest

from minefire.core.images import write_jpeg
from minefire.data.prepare import load_for_scoring
from support.bundles import colour_bundle, orange_frame
from support.cli import minefire
from support.scoring import CLASSES, found, pycocotools_map


@pytest.fixture
def unsplit_set(tmp_path):
    """Smoke is class 0 here, and class 1 in the bundle."""
    folder = tmp_path / "site"
    (folder / "labels").mkdir(parents=True)
    (folder / "data.yaml").write_text("names: [Smoke, Fire]\n")
    write_jpeg(folder / "images/fire.jpg", orange_frame((80, 48, 240, 144)))
    (folder / "labels/fire.txt").write_text("1 0.5 0.5 0.5 0.5\n")
    write_jpeg(folder / "images/smoke.jpg", orange_frame((0, 0, 0, 0)))
    (folder / "labels/smoke.txt").write_text("0 0.5 0.5 0.5 0.5\n")
    return folder


def test_an_unsplit_set_is_scored_whole_with_classes_matched_by_name(unsplit_set, tmp_path):
    bundle = colour_bundle(tmp_path / "bundle")
    done = minefire("evaluate", bundle, "--data", unsplit_set, "--split", "test", "--json")
    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    expected = {"split": "all", "images": 2, "recall_fire": 1, "recall_smoke": 0, "false_alarm_rate": None}
    assert {name: figures[name] for name in expected} == expected


def test_the_table_and_the_report_are_written(unsplit_set, tmp_path):
    done = minefire("evaluate", colour_bundle(tmp_path / "bundle"), "--data", unsplit_set, "--out", tmp_path)
    assert done.stdout.splitlines()[1].split() == ["all", "0.500", "0.500", "1.000", "0.500", "n/a"]
    assert "Evaluation of colour" in (tmp_path / "report.html").read_text()


def test_scores_agree_with_pycocotools_on_the_output_of_predict(tiny_bundle, demo_data):
    figures = json.loads(minefire("evaluate", tiny_bundle, "--data", demo_data, "--json").stdout)
    predicted = minefire("predict", tiny_bundle, demo_data / "test/images", "--min-score", 0.001, "--json")
    by_name = {Path(image["image"]).name: image["detections"] for image in json.loads(predicted.stdout)}
    _, samples, _ = load_for_scoring(demo_data, CLASSES, "test")
    detections = [
        found(
            *[
                (CLASSES.index(each["label"]), *each["box"], each["score"])
                for each in by_name[sample.path.name]
            ]
        )
        for sample in samples
    ]
    assert figures["map50"] > 0.02
    assert (figures["map50"], figures["map50_95"]) == pytest.approx(
        pycocotools_map(samples, detections), abs=0.005
    )


def test_the_report_keeps_the_leak_warning(demo_data, tmp_path):
    site = shutil.copytree(demo_data, tmp_path / "site")
    scenes = (site / "scenes.csv").read_text()
    (site / "scenes.csv").write_text(scenes.replace(",roadway-00002", ",roadway-00000"))
    done = minefire("evaluate", colour_bundle(tmp_path / "bundle"), "--data", site, "--out", tmp_path / "out")
    assert "1 of these 30 images share a scene" in done.stderr
    assert "1 of these 30 images share a scene" in (tmp_path / "out/report.html").read_text()
