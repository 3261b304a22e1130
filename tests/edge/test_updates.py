import json
import shutil

import onnx
import pytest

from minefire.core.bundle import bundle_hash, describe_file, read_manifest
from minefire.edge.updates import updater as updater_module
from minefire.edge.updates.store import MAX_STRIKES
from minefire.edge.updates.updater import Updater
from minefire.runtime.recording import write_video
from minefire.video.reader import read_frames
from support.bundles import colour_bundle
from support.node import running_node


@pytest.fixture
def stick(tmp_path):
    return tmp_path / "stick"


@pytest.fixture
def updater(stick, tmp_path, monkeypatch):
    """Runs `old`, which has proved itself."""
    colour_bundle(stick, name="old")
    updater = Updater(str(stick), tmp_path / "models")
    with monkeypatch.context() as patch:
        patch.setattr(updater_module, "TRIAL_SECONDS", -1)
        assert update(updater) == update(updater) == "old"
    return updater


def update(updater, during_alarm=False):
    updater.poll()
    updater.swap(during_alarm)
    return updater.active.detector.manifest.model


def restarted(stick):
    updater = Updater(str(stick), stick.with_name("models"))
    updater.boot()
    return updater


def test_a_new_model_waits_for_the_alarm_to_end(updater, stick):
    colour_bundle(stick, name="new")
    assert update(updater, during_alarm=True) == "old"
    assert updater.status().waiting.startswith("new")
    assert update(updater) == "new"


def test_a_waiting_model_that_is_withdrawn_never_runs(updater, stick):
    colour_bundle(stick, name="new")
    update(updater, during_alarm=True)
    colour_bundle(stick, name="old")
    assert update(updater) == "old"


def newer_format(folder):
    fields = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(fields | {"format_version": 99}))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda folder: (folder / "model-fp32.onnx").write_bytes(b"half"), "SHA-256"),
        (lambda folder: colour_bundle(folder, name="new", probe_score=0.2), "does not find what it should"),
        (newer_format, "format 99 is newer"),
        (shutil.rmtree, "not a bundle"),
    ],
)
def test_a_bad_bundle_never_runs_and_a_mended_one_does(updater, stick, spoil, words):
    spoil(colour_bundle(stick, name="new"))
    assert update(updater) == "old"
    assert words in updater.trouble
    assert restarted(stick).active.name.startswith("old")
    colour_bundle(stick, name="new")
    assert (update(updater), updater.trouble) == ("new", None)


def test_a_model_that_rots_on_disk_gives_way_and_is_fetched_again(updater, stick):
    colour_bundle(stick, name="new")
    update(updater)
    (updater.active.detector.folder / "model-fp32.onnx").write_bytes(b"rot")
    updater = restarted(stick)
    assert updater.active.name.startswith("old")
    assert update(updater) == "new"


def test_a_model_that_keeps_crashing_the_node_is_given_up_until_a_clean_restart(updater, stick):
    colour_bundle(stick, name="new")
    update(updater)
    assert [update(restarted(stick)) for _ in range(MAX_STRIKES)] == ["new"] * (MAX_STRIKES - 1) + ["old"]
    updater = restarted(stick)
    assert update(updater) == "old"
    assert "crashed" in updater.trouble
    updater.close()
    assert update(restarted(stick)) == "new"


def test_only_the_running_and_the_last_good_model_stay_on_disk(updater, stick, tmp_path):
    old = bundle_hash(stick)
    for name in ("a", "b", "c"):
        colour_bundle(stick, name=name)
        assert update(updater) == update(updater) == name
    assert {path.name for path in (tmp_path / "models").iterdir()} == {old, bundle_hash(stick), "state.json"}


def fragile_bundle(folder):
    """Passes its probe, and fails on a frame of any other shape."""
    file = colour_bundle(folder, name="fragile") / "model-fp32.onnx"
    model = onnx.load(file)
    for side, size in zip(model.graph.input[0].type.tensor_type.shape.dim, (1, 192, 320, 3), strict=True):
        side.dim_value = size
    onnx.save(model, file)
    manifest = read_manifest(folder)
    manifest.files[file.name] = describe_file(file)
    manifest.save(folder)
    return folder


@pytest.mark.slow
def test_a_running_node_goes_back_when_the_new_model_fails(stick, tmp_path, calm_video):
    square = tmp_path / "square.mp4"
    write_video(square, ((at, frame[:240, :240].copy()) for at, frame in read_frames(calm_video)))
    good = bundle_hash(colour_bundle(stick))
    with running_node(tmp_path, model=stick, update_seconds=0.2, cameras={"belt": square}) as node:
        node.wait_until_watching()
        fragile_bundle(tmp_path / "next")
        shutil.copytree(tmp_path / "next", stick, dirs_exist_ok=True)
        node.wait_for(lambda: "it failed on this node" in str(node.status()["warnings"]), "the refusal")
        node.wait_for_model(good)
        node.wait_until_watching()
        changes = [event["model"].split()[0] for event in node.events("model_changed")]
        assert changes == ["colour", "fragile", "colour"]
