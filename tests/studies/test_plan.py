import subprocess
import sys
from itertools import pairwise

import pytest

from minefire.core.errors import MinefireError
from minefire.models.catalogue import CATALOGUE
from minefire.pipeline.workspace import TEMPLATE
from minefire.studies.plan import full_size_recipe, variants
from minefire.studies.settings import StudySettings, read_study_settings
from minefire.studies.tables import TABLES, row_names


def test_the_tables_cover_the_catalogue():
    assert {full_size_recipe(row).model for study in TABLES for row in row_names(study)} == set(CATALOGUE)


def test_each_row_of_table_3_switches_one_more_thing_on():
    switches = [full_size_recipe(row.name).switches for row in TABLES["ablation"][0].rows]
    added = [dict(after.items() - before.items()) for before, after in pairwise(switches)]
    assert added == [{"pp_lcnet": True}, {"fc_attention": True}, {"carafe": True}, {"mpdiou": True}]


def test_rows_are_compared_within_their_table():
    for table in TABLES["ablation"] + TABLES["comparison"]:
        assert {other for row in table.rows for other in row.against} <= {row.name for row in table.rows}


def test_shared_rows_have_one_recipe_and_other_rows_differ():
    reduced = read_study_settings(TEMPLATE / "params.yaml")
    planned = variants("ablation", reduced) + variants("comparison", reduced)
    recipes = {variant.recipe.model_dump_json() for variant in planned}
    assert len(recipes) == len({variant.name for variant in planned}) == len(planned) - 3


def test_settings_layer_over_the_papers_recipe_and_under_the_rows_switches():
    settings = StudySettings(
        recipe={"epochs": 3, "width": 0.5},
        models={"capan": {"width": 0.25, "switches": {"partly_frozen": True, "eca": "III"}}},
        seeds=[4, 5],
        untrained=["yolov9m"],
    )
    planned = {variant.name: variant.recipe for variant in variants("ablation", settings)}
    recipe = planned["capan-eca-i-seed-5"]
    assert (recipe.epochs, recipe.width, recipe.image_size, recipe.seed) == (3, 0.25, 512, 5)
    assert (recipe.switches["partly_frozen"], recipe.switches["eca"]) == (True, "I")
    assert planned["capan-seed-4"].switches["eca"] == "II"
    assert len(planned) == 22


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("seeds: [0]", "no `studies:` section"),
        ("studies: {seed: 1}", "unknown key"),
        ("studies: {seeds: [1, 1]}", "repeated"),
        ("studies: {untrained: [yolo]}", "'yolo' is not one of"),
        ("studies: {models: {capann: {}}}", "'capann' is not one of"),
        ("studies: {recipe: {epoch: 3}}", "epoch: unknown key"),
        ("studies: {recipe: {seed: 3}}", "under `seeds`"),
    ],
)
def test_bad_settings_are_refused_before_any_training(tmp_path, text, complaint):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(MinefireError, match=complaint):
        variants("ablation", read_study_settings(tmp_path / "params.yaml"))


def test_planning_and_comparing_candidates_need_no_torch():
    check = "import sys, minefire.studies.plan, minefire.studies.candidates; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "False"
