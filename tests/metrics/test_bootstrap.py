import numpy as np
import pytest

from minefire.metrics.bootstrap import DRAWS, differences, pool_seeds, resample
from minefire.metrics.scoring import score
from support.scoring import CLASSES, found, labels, random_detections, random_labels

THRESHOLDS = {"fire": 0.4, "smoke": 0.5}


def resampled(truths, detections):
    return resample(truths, detections, CLASSES, THRESHOLDS)


@pytest.mark.parametrize("draw", [0, 1, 500, DRAWS])
def test_a_draw_equals_the_evaluator_on_repeated_scenes(draw):
    truths = random_labels(60, 0, per_scene=3)
    detections = random_detections(truths, 1)
    counts = np.vstack([np.ones(20, int), np.random.default_rng(0).multinomial(20, [1 / 20] * 20, DRAWS)])
    images = np.repeat(range(60), counts[draw].repeat(3))
    expected = score([truths[i] for i in images], [detections[i] for i in images], CLASSES, THRESHOLDS)
    figures = {name: values[draw] for name, values in resampled(truths, detections).items()}
    assert figures == pytest.approx({name: expected.metrics[name] for name in figures})


def test_a_real_gain_is_told_from_luck():
    truths = random_labels(150, 0)
    sharp, twin, blurred = (
        resampled(truths, random_detections(truths, seed, jitter))
        for seed, jitter in [(1, 4), (2, 4), (3, 25)]
    )
    assert differences(sharp, blurred)["map50"].low > 0
    assert differences(sharp, twin)["map50"].is_noise
    assert differences(sharp, sharp)["map50"] == (0, 0, 0)


def test_repeating_the_frames_of_a_scene_adds_no_confidence():
    truths = random_labels(30, 0)
    first, second = random_detections(truths, 1), random_detections(truths, 2)
    once = differences(resampled(truths, first), resampled(truths, second))
    repeated = differences(resampled(truths * 5, first * 5), resampled(truths * 5, second * 5))
    assert repeated["recall_fire"] == pytest.approx(once["recall_fire"])


def test_undefined_figures_have_no_interval():
    box = (0, 10, 10, 50, 50)
    intervals = differences(
        resampled([labels(box)], [found((*box, 0.9))]), resampled([labels(box)], [found()])
    )
    assert intervals["recall_fire"].difference == 1
    assert not {"recall_smoke", "false_alarm_rate", "precision"} & set(intervals)


def test_scatter_between_seeds_widens_the_interval():
    def runs(*values):
        return [{"map50": np.full(DRAWS + 1, value)} for value in values]

    baseline = pool_seeds(runs(0.3, 0.3, 0.3), 0)
    steady = differences(pool_seeds(runs(0.34, 0.35, 0.36), 1), baseline)["map50"]
    scattered = differences(pool_seeds(runs(0.2, 0.35, 0.5), 1), baseline)["map50"]
    assert steady.difference == pytest.approx(0.05) == scattered.difference
    assert scattered.is_noise
    assert not steady.is_noise
