import csv
from dataclasses import replace

import numpy as np
import pytest

from minefire.data.dataset import Dataset
from minefire.studies.candidates import compare_bundles
from minefire.studies.slices import SLICES
from support.blobs import blob_dataset, blob_sample
from support.bundles import colour_bundle


@pytest.fixture
def bundles(tmp_path):
    thresholds = {"keen": 0.3, "twin": 0.4, "<i>deaf</i>": 0.95}
    return {name: colour_bundle(tmp_path / str(level), threshold=level) for name, level in thresholds.items()}


def test_a_real_loss_is_told_from_noise(bundles, tmp_path):
    metrics = compare_bundles(bundles, blob_dataset(tmp_path / "images"), tmp_path)
    assert [figures["recall"] for figures in metrics.values()] == [0.75, 0.75, 0]
    assert metrics["keen"]["dark"] == pytest.approx(metrics["keen"]["map50"])
    assert "heavy_smoke" not in metrics["keen"]

    rows = csv.DictReader((tmp_path / "differences.csv").read_text().splitlines())
    recall = {row["row"]: (row["difference"], row["noise"]) for row in rows if row["figure"] == "recall"}
    assert recall == {"twin": ("0.0", "True"), "<i>deaf</i>": ("-0.75", "False")}
    page = (tmp_path / "report.html").read_text()
    assert "-75.0 worse" in page
    assert "+0.0 noise" in page
    assert "<i>" not in page


def test_a_few_scenes_give_no_verdict(bundles, tmp_path):
    dataset = blob_dataset(tmp_path / "images", splits=["val"])
    one_video = tuple(replace(sample, scene="one video") for sample in dataset.samples)
    compare_bundles(bundles, replace(dataset, samples=one_video), tmp_path)
    assert "None can be judged" in (tmp_path / "report.html").read_text()


def test_slices_pick_their_images(tmp_path):
    small = replace(blob_sample(tmp_path / "a.jpg", "test", None, (0, 0, 20, 20)), brightness=0.5)
    large = replace(small, boxes=np.array([[0, 0, 200, 100]], np.float32))
    samples = [small, large, replace(large, class_ids=np.array([1])), replace(large, brightness=0.1)]
    picked = {part.key: part.images(samples, ("fire", "smoke")) for part in SLICES}
    assert picked == {"small_fires": [0], "heavy_smoke": [2], "dark": [3]}


@pytest.mark.parametrize(("count", "expected"), [(1, None), (10, 0)])
def test_heavy_smoke_is_scored_on_smoke_and_only_with_enough_scenes(bundles, tmp_path, count, expected):
    """The model finds every fire and no smoke."""
    fire, smoke = (16, 32, 96, 112), (0, 0, 300, 180)
    samples = tuple(
        replace(
            blob_sample(tmp_path / f"{number}.jpg", "test", fire, fire),
            boxes=np.array([fire, smoke], np.float32),
            class_ids=np.array([0, 1]),
        )
        for number in range(count)
    )
    dataset = Dataset(("fire", "smoke"), samples)
    metrics = compare_bundles({"keen": bundles["keen"]}, dataset, tmp_path)["keen"]
    assert (metrics["map50"], metrics.get("heavy_smoke")) == (0.5, expected)
    page = (tmp_path / "report.html").read_text()
    assert ("so it has no score" in page) == (expected is None)
    assert f"trained on data {dataset.digest[:12]}" in page
