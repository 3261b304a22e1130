import csv
import json
import re
from dataclasses import replace

import pytest

from minefire.core.errors import MinefireError
from minefire.data.dataset import Dataset
from minefire.evaluation import pictures
from minefire.evaluation.documents import write_csv
from minefire.evaluation.images import detect_all, evaluate
from minefire.evaluation.report import evaluate_bundle
from minefire.runtime.detector import Detector
from support.blobs import blob_dataset, blob_sample
from support.bundles import colour_bundle

HISTORY = [
    {"epoch": 1, "loss": 3.0, "loss_box": 2.0},
    {"epoch": 2, "loss": 2.0, "loss_box": 1.0, "val_map50": 0.4},
]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    return colour_bundle(tmp_path_factory.mktemp("bundle"))


@pytest.fixture
def dataset(tmp_path):
    return blob_dataset(tmp_path / "images", source="<script>alert(1)</script>")


def test_the_report_holds_the_known_scores_and_stands_alone(bundle, dataset, tmp_path):
    metrics = evaluate_bundle(bundle, dataset, HISTORY, tmp_path)
    assert metrics == json.loads((tmp_path / "metrics.json").read_text())
    expected = {"precision": 12 / 13, "recall": 0.75, "false_alarm_rate": 0.25, "map50": 76 / 101}
    assert {name: metrics["test"][name] for name in expected} == pytest.approx(expected)
    assert metrics["speed"]["latency_ms"] > 0

    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert (tmp_path / "plots/losses.csv").read_text().split() == [
        "epoch,loss,loss_box",
        "1,3.0,2.0",
        "2,2.0,1.0",
    ]
    curve = list(csv.DictReader((tmp_path / "plots/precision_recall.csv").read_text().splitlines()))
    assert (curve[75]["precision_fire"], curve[76]["precision_fire"]) == ("1.0", "0.0")
    assert {"losses.png", "precision_recall.png", "samples.jpg"} < {
        path.name for path in tmp_path.glob("plots/*")
    }


def test_a_set_without_test_images_or_boxes_is_reported(bundle, dataset, tmp_path):
    calm = tuple(sample for sample in dataset.split("val") if sample.is_negative)
    metrics = evaluate_bundle(bundle, replace(dataset, samples=calm), [], tmp_path)
    assert set(metrics) == {"val", "speed"}
    assert "map50" not in metrics["val"]
    assert metrics["val"]["false_alarm_rate"] == 0.25


def test_the_worst_mistakes_are_the_lamp_and_the_hidden_fires(bundle, dataset):
    evaluation = evaluate(Detector.load(bundle), dataset.split("test"))
    assert pictures.worst_errors(evaluation, "false_positive", 9) == [16]
    assert sorted(pictures.worst_errors(evaluation, "miss", 9)) == [12, 13, 14, 15]


def test_classes_are_matched_by_name(bundle, dataset):
    detector, samples = Detector.load(bundle), dataset.samples[:1]
    (found,) = detect_all(detector, samples, ("smoke", "fire"))
    assert (found.class_ids.tolist(), next(iter(found)).label) == ([1], "fire")
    assert len(detect_all(detector, samples, ("smoke",))[0]) == 0


def test_a_damaged_image_is_named(bundle, dataset):
    dataset.samples[3].path.write_bytes(b"no image")
    with pytest.raises(MinefireError, match="val-03"):
        detect_all(Detector.load(bundle), dataset.samples)


def test_csv_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "table.csv", [{"@name": "=1+1", "gap": -0.5}])
    assert (tmp_path / "table.csv").read_text().split() == ["'@name,gap", "'=1+1,-0.5"]


def test_images_with_no_detection_lead_the_misses_and_every_error_is_listed(bundle, tmp_path):
    large = blob_sample(tmp_path / "large.jpg", "test", (0, 0, 24, 24), (100, 0, 320, 192))
    silent = blob_sample(tmp_path / "silent.jpg", "test", None, (8, 8, 24, 24))
    dataset = Dataset(("fire", "smoke"), (large, silent))
    assert pictures.worst_errors(evaluate(Detector.load(bundle), dataset.samples), "miss", 9) == [1, 0]

    evaluate_bundle(bundle, dataset, [], tmp_path)
    rows = list(csv.DictReader((tmp_path / "errors.csv").read_text().splitlines()))
    assert [(row["error"], row["whole_image"], row["class"], row["scene"], row["score"]) for row in rows] == [
        ("miss", "True", "fire", "silent", ""),
        ("miss", "False", "fire", "large", ""),
        ("false_positive", "False", "fire", "large", "0.9"),
    ]
    page = (tmp_path / "report.html").read_text()
    assert "fire, nothing detected: silent.jpg" in page
    assert dataset.digest[:12] in page
    assert re.search(r"Written 20\d\d-\d\d-\d\d", page)


def test_the_report_gives_the_threshold_that_catches_90_percent(bundle, dataset, tmp_path):
    visible = tuple(sample for number, sample in enumerate(dataset.split("test")) if not 12 <= number < 16)
    metrics = evaluate_bundle(bundle, replace(dataset, samples=visible), [], tmp_path)
    assert metrics["test"]["threshold_at_90_recall"] == pytest.approx(0.9)
    assert "at a threshold of 0.900" in (tmp_path / "report.html").read_text()
