import csv
import json
import shutil

import pytest

from minefire.data.prepare import load_dataset
from minefire.evaluation.images import evaluate
from minefire.runtime.detector import Detector
from minefire.studies.plan import variants
from minefire.studies.settings import StudySettings
from minefire.studies.tables import row_names
from minefire.studies.variant import BUNDLE, load_evaluation, run_variant, variant_folder
from support.cli import minefire

TINY = {"width": 0.125, "image_size": 64, "epochs": 1, "batch_size": 32, "weights": "scratch"}


def test_a_variant_trains_once_and_its_folder_can_move(demo_data, tmp_path):
    dataset, epochs = load_dataset(demo_data), []
    planned = {
        variant.name: variant for variant in variants("comparison", StudySettings(recipe=TINY, seeds=[0, 1]))
    }
    variant = planned["minefire-nano-seed-0"]
    made = run_variant(variant, dataset, tmp_path / "worker", [epochs.append])
    gathered = shutil.move(made, tmp_path / made.name)

    assert run_variant(variant, dataset, tmp_path, [epochs.append]) == gathered
    assert len(epochs) == 1
    assert variant_folder(planned["minefire-nano-seed-1"], dataset, tmp_path) != gathered
    stored = load_evaluation(gathered, dataset)
    fresh = evaluate(Detector.load(gathered / BUNDLE), dataset.split("test"))
    assert sum(map(len, stored.detections)) > 0
    assert [found.as_json() for found in stored.detections] == [found.as_json() for found in fresh.detections]


@pytest.mark.parametrize(
    ("options", "complaint"), [([], "not a workspace"), (["--data", "."], "both --data and --out")]
)
def test_the_command_says_what_is_missing(tmp_path, options, complaint):
    done = minefire("study", "ablation", *options, cwd=tmp_path)
    assert done.returncode == 1
    assert complaint in done.stderr


@pytest.mark.slow
def test_an_ablation_reports_trained_and_untrained_rows(demo_data, tmp_path):
    studies = {
        "recipe": TINY,
        "models": {model: {"switches": {"narrow_backbone": True}} for model in ("capan", "fcos")},
        "seeds": [0, 1],
        "untrained": [row for row in row_names("ablation") if row not in ("capan", "fcos")],
        "speed_runs": 1,
    }
    (tmp_path / "study.yaml").write_text(json.dumps({"studies": studies}))
    options = ["--data", demo_data, "--out", tmp_path, "--settings", tmp_path / "study.yaml", "--json"]
    done = minefire("study", "ablation", *options)
    assert done.returncode == 0, done.stderr

    rows = json.loads(done.stdout)["rows"]
    assert "map50_seed_deviation" in rows["capan"]
    assert rows["capan"]["params"] < rows["capan"]["full_size_params"]
    assert "map50" not in rows["yolov9m"]
    assert rows["yolov9m"]["full_size_fps"] > 0
    assert rows["yolov9m"]["full_size_training_params"] == pytest.approx(32.55e6, rel=0.02)
    table = list(csv.DictReader((tmp_path / "ablation/results.csv").read_text().splitlines()))
    assert (table[0]["seeds_trained"], table[0]["paper_other_data_map50"]) == ("0", "0.9349")
    page = (tmp_path / "ablation/report.html").read_text()
    for expected in ("not trained", "means over 2 seeds", "channel maps", "edge distributions"):
        assert expected in page
