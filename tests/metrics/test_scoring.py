import json
import subprocess
import sys

import pytest

from minefire.core.errors import MinefireError
from minefire.metrics.operating_point import DEFAULT_THRESHOLD
from minefire.metrics.scoring import score
from support.scoring import CLASSES, found, labels, pycocotools_map, random_detections, random_labels

FIRE, SMOKE, ELSEWHERE = (0, 10, 10, 50, 50), (1, 60, 60, 120, 120), (0, 200, 200, 240, 240)
HALF = {"fire": 0.5, "smoke": 0.5}


@pytest.mark.parametrize(("seed", "strays"), [(0, 4), (1, 4), (2, 300)])
def test_map_agrees_with_pycocotools(seed, strays):
    truths = random_labels(30, seed)
    detections = random_detections(truths, seed + 10, strays=strays)
    scores = score(truths, detections, CLASSES)
    assert 0.1 < scores.map50 < 0.9
    assert (scores.map50, scores.map50_95) == pytest.approx(pycocotools_map(truths, detections))


def test_figures_at_a_threshold_match_a_count_by_hand():
    truths = [labels(FIRE, SMOKE), labels(FIRE), labels(), labels(), labels()]
    detections = [
        found((*FIRE, 0.9), (*FIRE, 0.8), (*SMOKE, 0.5)),
        found((*FIRE, 0.4)),
        found((*SMOKE, 0.7), (*SMOKE, 0.6)),
        found((*FIRE, 0.45)),
        found(),
    ]
    figures = score(truths, detections, CLASSES, HALF).metrics
    assert figures["precision"] == pytest.approx(2 / 5)
    assert figures["recall"] == pytest.approx(2 / 3)
    assert figures["image_recall"] == 0.5
    assert figures["false_alarm_rate"] == pytest.approx(1 / 3)
    assert figures["false_alarms_at_90_recall"] == pytest.approx(2 / 3)
    assert figures["threshold_at_90_recall"] == pytest.approx(0.4)
    assert (figures["recall_fire"], figures["recall_smoke"], figures["false_alarm_rate_fire"]) == (0.5, 1, 0)


def test_an_unlabelled_class_is_not_background():
    fire_only = (True, False)
    truths = [labels(FIRE, labelled=fire_only), labels(labelled=fire_only), labels(SMOKE), labels()]
    detections = [found((*FIRE, 0.9), (*SMOKE, 0.9)), found((*SMOKE, 0.9)), found((*SMOKE, 0.6)), found()]
    scores = score(truths, detections, CLASSES, HALF)
    assert (scores.map50, scores.precision, scores.false_alarm_rate) == pytest.approx((1, 1, 0))


@pytest.mark.parametrize(
    ("truth", "detected", "expected"),
    [
        (labels(FIRE), found((*FIRE, 0.9)), {"map50": 1, "ap50_smoke": None, "false_alarm_rate": None}),
        (labels(FIRE), found(), {"map50": 0, "recall": 0, "precision": None}),
        (labels(), found((*FIRE, 0.9)), {"map50": None, "recall": None, "false_alarm_rate": 1}),
        (labels(), found(), {"map50_95": None, "false_alarms_at_90_recall": None, "false_alarm_rate": 0}),
    ],
)
def test_a_figure_that_the_images_cannot_give_is_left_out(truth, detected, expected):
    scores = score([truth], [detected], CLASSES)
    assert {name: scores.metrics[name] for name in expected} == pytest.approx(expected)
    assert scores.thresholds["smoke"] == DEFAULT_THRESHOLD
    assert None not in json.loads(json.dumps(scores.as_dict(), allow_nan=False)).values()


def test_no_images_is_an_error():
    with pytest.raises(MinefireError, match="no images"):
        score([], [], CLASSES)


def test_the_threshold_lies_midway_between_fires_and_lamps():
    scores = score([labels(FIRE), labels()], [found((*FIRE, 0.8)), found((*FIRE, 0.4))], CLASSES)
    assert scores.thresholds["fire"] == pytest.approx(0.6, abs=0.01)


def test_a_faint_fire_is_worth_stray_boxes_but_not_alarms_on_empty_scenes():
    truths = [labels(FIRE)] * 4 + [labels()] * 3
    clear, faint, stray = (*FIRE, 0.9), (*FIRE, 0.3), (*ELSEWHERE, 0.5)
    beside_fires = [found(clear, stray)] * 3 + [found(faint)] + [found()] * 3
    on_empty_scenes = [found(clear)] * 3 + [found(faint)] + [found(stray)] * 3
    assert score(truths, beside_fires, CLASSES).recall == 1
    assert score(truths, on_empty_scenes, CLASSES).false_alarm_rate == 0


def test_scoring_imports_nothing_heavy():
    check = "import sys, minefire.metrics.scoring; print({'torch', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"
