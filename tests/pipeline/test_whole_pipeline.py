"""One small real run, outside git, and what a user does with it afterwards."""

import json
import re
import shutil
from types import SimpleNamespace

import pytest

from minefire.core.bundle import bundle_hash
from minefire.data.dataset import Dataset
from minefire.registry.store import Registry
from support.bundles import colour_bundle
from support.cli import minefire
from support.workspace import NANO, OPEN_GATE, dvc, installed_copy, set_params, small_workspace, succeeded

CAPAN = {"width": 0.25, "image_size": 128, "epochs": 1, "minutes": 0.02, "weights": "scratch"}
CANDIDATES = {"minefire-nano": NANO, "capan": CAPAN | {"switches": {"narrow_backbone": True}}}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def finished(tmp_path_factory, demo_data):
    root = tmp_path_factory.mktemp("pipeline")
    environment = installed_copy(root / "code") | {"PATH": "/usr/bin:/bin"}  # As if not activated
    workspace = root / "my site"
    data = shutil.copytree(demo_data, workspace / "labelled")
    small_workspace(workspace, data, environment=environment, candidates=CANDIDATES)
    (workspace / ".dvc/tmp").mkdir()
    (workspace / ".dvc/tmp/rwlock").touch()  # As a power cut leaves it
    summary = succeeded(minefire("run", cwd=workspace, env=environment))
    return SimpleNamespace(folder=workspace, environment=environment, summary=summary)


@pytest.fixture
def site(finished, tmp_path):
    """A copy to change. Its source stays the original, so its data is up to date."""
    folder = shutil.copytree(
        finished.folder, tmp_path / "copy", symlinks=True, ignore=lambda *_: ["labelled", "prefect"]
    )
    (folder / "labelled").symlink_to(finished.folder / "labelled")
    options = {"cwd": folder, "env": dict(finished.environment)}
    return SimpleNamespace(
        folder=folder,
        options=options,
        repro=lambda *targets: re.findall(
            r"Running stage '(.*)'", succeeded(dvc("repro", *targets, **options))
        ),
        registry=lambda: Registry.embedded("minefire", folder),
    )


def own_data(site):
    """Gives the copy images of its own, which a test may change."""
    original = (site.folder / "labelled").resolve()
    (site.folder / "labelled").unlink()
    return shutil.copytree(original, site.folder / "labelled")


def changed_stages(site):
    site.repro("fingerprint")
    return set(json.loads(succeeded(dvc("status", "--json", **site.options)))) - {"fingerprint", "publish"}


def test_the_run_promotes_the_better_candidate_and_says_so(finished):
    assert "models:/minefire@champion is now version 1 (minefire-nano)" in finished.summary
    assert re.search(r"capan: (refused|passed over)", finished.summary)
    for report in ("comparison", "validation", "reports/capan"):
        assert (finished.folder / "outputs" / report / "report.html").is_file()

    registry = Registry.embedded("minefire", finished.folder)
    champion = registry.get("champion")
    run = registry.client.get_run(champion.run_id)
    assert run.data.params["image_size"] == "128"
    assert run.data.tags["data_hash"] == Dataset.load(finished.folder / "outputs/dataset/dataset.json").digest
    assert run.data.metrics["exported_test_map50"] > 0.01
    assert len(registry.client.get_metric_history(champion.run_id, "loss")) == NANO["epochs"]
    runs = {run.info.run_name: run for run in registry.client.search_runs([registry.experiment_id])}
    assert (
        runs["minefire-nano, training"].data.metrics["loss"]
        == runs["minefire-nano, version 1"].data.metrics["loss"]
    )
    assert "report/plots/losses.png" in {
        f.path for f in registry.client.list_artifacts(run.info.run_id, "report/plots")
    }


def test_the_champion_can_be_fetched_and_dvc_shows_its_scores(site):
    succeeded(minefire("fetch", "models:/minefire@champion", "--out", "fetched", **site.options))
    assert bundle_hash(site.folder / "fetched") == bundle_hash(site.folder / "outputs/bundles/minefire-nano")
    listed = json.loads(succeeded(minefire("registry", "list", "--json", **site.options)))
    assert [row["aliases"] for row in listed] == [["challenger", "champion"], []]
    assert "test.map50" in succeeded(dvc("metrics", "show", **site.options))
    succeeded(dvc("plots", "show", **site.options))
    assert "precision_recall" in (site.folder / "dvc_plots/index.html").read_text()


def test_a_second_repro_does_nothing(site):
    before = site.registry().versions()
    done = dvc("repro", **site.options)
    assert re.findall(r"Running stage '(.*)'", succeeded(done)) == ["fingerprint", "publish"]
    assert "Scoring the candidates" not in done.stderr
    assert site.registry().versions() == before


def test_new_settings_of_the_gate_make_it_judge_again(site):
    set_params(site.folder, gate=OPEN_GATE | {"max_latency_ms": 1e-6})
    assert site.repro() == ["fingerprint", "publish"]
    assert "gate.max_latency_ms (1e-06)" in site.registry().get(2).tags["reasons"]


def test_a_wiped_registry_is_rebuilt_without_what_was_rolled_back(site):
    for command in (["promote", "2", "--force"], ["rollback", "--reason", "Blind."]):
        succeeded(minefire("registry", *command, **site.options))
    (site.folder / "mlflow.db").unlink()
    shutil.rmtree(site.folder / "mlartifacts")
    assert site.repro() == ["fingerprint", "publish"]
    assert [version.verdict for version in site.registry().versions()] == ["promoted", "rolled back"]


def test_a_setting_changes_only_its_stages(site):
    set_params(
        site.folder, candidates=CANDIDATES | {"minefire-nano": NANO | {"epochs": 5}}, gate={"min_map50": 0.1}
    )
    assert changed_stages(site) == {"train@minefire-nano", "compare"}


def test_a_new_training_replaces_that_models_checkpoints(site):
    checkpoints = site.folder / ".minefire/checkpoints"
    before = set(checkpoints.iterdir())
    set_params(site.folder, candidates=CANDIDATES | {"minefire-nano": NANO | {"epochs": 1}})
    site.repro("train@minefire-nano")
    assert [folder.name[:5] for folder in before & set(checkpoints.iterdir())] == ["capan"]
    assert len(list(checkpoints.iterdir())) == 2


def test_a_comment_retrains_nothing_and_an_imported_function_does(site, tmp_path):
    code = shutil.copytree(site.options["env"]["PYTHONPATH"], tmp_path / "code") / "minefire"
    site.options["env"]["PYTHONPATH"] = str(code.parent)
    for file in code.rglob("*.py"):
        file.write_text(file.read_text() + "# Changed\n")
    assert changed_stages(site) == set()

    boxes, checkpoints = code / "core/boxes.py", site.folder / ".minefire/checkpoints"
    before = set(checkpoints.glob("capan-*"))
    boxes.write_text(boxes.read_text().replace("    return ", "    pass\n    return ", 1))
    assert {"train@minefire-nano", "train@capan"} <= changed_stages(site)
    site.repro("--single-item", "train@capan")
    assert before.isdisjoint(checkpoints.glob("capan-*"))


def test_a_label_makes_a_new_version_of_the_data_and_the_old_one_can_be_restored(site, tmp_path):
    (own_data(site) / "train/labels/roadway-00000.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    assert site.repro("validate") == ["fingerprint", "dataset", "validate"]
    assert {"train@minefire-nano", "train@capan"} <= changed_stages(site)

    succeeded(minefire("registry", "restore", "champion", "--out", tmp_path / "then", **site.options))
    then, now = (
        Dataset.load(each / "outputs/dataset/dataset.json") for each in (tmp_path / "then", site.folder)
    )
    assert then.digest == site.registry().get("champion").tags["data_hash"] != now.digest
    assert all(
        sample.path.is_relative_to(tmp_path / "then") and sample.path.is_file() for sample in then.samples
    )
    done = dvc("repro", "validate", cwd=tmp_path / "then", env=site.options["env"])
    assert "Running stage 'dataset'" not in succeeded(done)


def test_bad_data_stops_training_and_says_what_to_mend(site, tmp_path):
    for image in sorted((own_data(site) / "train/images").iterdir())[:30]:
        image.write_bytes(b"not an image")
    done = dvc("repro", **site.options)
    assert done.returncode != 0
    assert "roadway-00000.jpg" in done.stderr
    assert "Traceback" not in done.stderr
    assert "train@" not in done.stdout


def test_an_added_bundle_meets_the_gate(site, tiny_bundle, tmp_path):
    blind = colour_bundle(tmp_path / "blind", score=0.1, threshold=0.9)
    assert "Version 3: refused" in succeeded(minefire("registry", "add", blind, **site.options))
    assert site.registry().get("champion").number == 1
    site.registry().client.delete_registered_model_alias("minefire", "champion")
    for _ in range(2):
        assert "Version 4: promoted" in succeeded(minefire("registry", "add", tiny_bundle, **site.options))
    assert site.registry().get("champion").bundle_hash == bundle_hash(tiny_bundle)

    set_params(site.folder, alarms={"classes": {"smoke": False}})
    assert "alarms on smoke, but" in minefire("registry", "add", blind, **site.options).stderr
