from pathlib import Path

import pytest

from minefire.core.errors import MinefireError
from minefire.models.catalogue import recipe_for
from minefire.pipeline.scaffold import make_workspace, profile_params, source_paths
from minefire.pipeline.settings import load_params
from support.workspace import set_params

ROOT = Path(__file__).parents[2]


def workspace(folder, profile, *sources):
    make_workspace(folder, profile_params(profile, sources))
    return load_params(folder / "params.yaml")


def test_the_demo_profile_is_the_checkouts_own_files(tmp_path):
    assert workspace(tmp_path, "demo").generates_scenes
    for name in ("params.yaml", "dvc.yaml", ".dvc/config"):
        assert (tmp_path / name).read_text() == (ROOT / name).read_text()


@pytest.mark.parametrize("profile", ["cpu", "paper"])
@pytest.mark.parametrize("source", ["/data/site", "2024", "a: b #c", "grube-süd"])
def test_real_profiles_keep_any_source_name(tmp_path, profile, source):
    params = workspace(tmp_path, profile, source)
    assert [each.path for each in params.data.sources] == [source]
    assert params.registry.name == "minefire"
    assert set(params.candidates) == {"minefire-nano", "ppl-yolo-fc", "capan"}


def test_the_paper_profile_changes_no_recipe(tmp_path):
    params = workspace(tmp_path, "paper", "data")
    assert all(params.recipe(model) == recipe_for(model) for model in params.candidates)
    assert (params.run_studies, params.studies.recipe, params.studies.models) == (
        ("ablation", "comparison"),
        {},
        {},
    )


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"gate": {"min_map": 0.5}}, "gate.min_map: unknown key"),
        ({"candidates": {"yolo99": {}}}, "no model called 'yolo99'"),
        ({"candidates": {"capan": {"epoch": 3}}}, "epoch: unknown key"),
        ({"data": {"classes": ["fire", "person"]}}, "add `alarms: {classes: {person: false}}`"),
        ({"alarms": {"classes": {"persn": False}}}, "'persn' is not in data.classes"),
        ({"alarms": {"classes": {"fire": False, "smoke": False}}}, "at least one class"),
        ({"candidates": {}}, "candidates"),
        ({"registry": {"name": "minefire"}}, "must end in `-demo`"),
        ({"retraining": {"cron": "daily"}}, "retraining.cron"),
        ({"retraining": {"cron": "61 * * * *"}}, "retraining.cron"),
        ({"retraining": {"timezone": "Perth"}}, "Australia/Perth"),
        ({"run_studies": ["everything"]}, "'ablation' or 'comparison'"),
        ({"studies": {"recipe": {"epoch": 3}}}, "epoch: unknown key"),
    ],
)
def test_a_mistake_is_named(tmp_path, sections, words):
    workspace(tmp_path, "demo")
    set_params(tmp_path, **sections)
    with pytest.raises(MinefireError, match=r"params\.yaml") as caught:
        load_params(tmp_path / "params.yaml")
    assert words in str(caught.value)


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "dvc.yaml").write_text("mine")
    with pytest.raises(MinefireError, match="exists already"):
        workspace(tmp_path, "demo")
    assert [path.name for path in tmp_path.iterdir()] == ["dvc.yaml"]


def test_a_workspace_cannot_lie_inside_its_data(tmp_path):
    with pytest.raises(MinefireError, match="inside the data"):
        source_paths([tmp_path], tmp_path / "site")
