"""The verifier from training to a bundle, with the real DINOv2 on a few generated scenes."""

import json
import shutil
from dataclasses import replace

import pytest

from minefire.alarms.confirmation import DEFAULT_CONFIRMATION
from minefire.calibration.bundle import add_alarm_model
from minefire.calibration.settings import ConfirmationSettings
from minefire.core.bundle import read_manifest, verify_bundle
from minefire.data.clips import Clip
from minefire.data.dataset import Dataset
from minefire.data.prepare import load_dataset
from minefire.runtime.detector import Detector
from minefire.runtime.replay import replay
from minefire.verifier.folder import TrainedVerifier
from minefire.verifier.settings import VerifierSettings
from minefire.verifier.train import train_verifier
from support.bundles import add_colour_verifier, colour_bundle
from support.cli import minefire
from support.node import demo_video


def test_it_is_on_by_default_only_for_enough_real_images(demo_data, tmp_path):
    generated = load_dataset(demo_data)
    real = [replace(sample, path=tmp_path / "a.jpg") for sample in generated.split("train")]
    assert not VerifierSettings().is_enabled(replace(generated, samples=generated.samples * 2))
    assert not VerifierSettings().is_enabled(replace(generated, samples=tuple(real)))
    assert VerifierSettings(weights="scratch").is_enabled(replace(generated, samples=tuple(real * 2)))


def test_verify_gives_the_geometric_mean_and_needs_a_verifier(tmp_path):
    bundle = colour_bundle(tmp_path, score=0.9)
    refused = minefire("predict", bundle, bundle / "probe-0.jpg", "--verify")
    assert refused.returncode == 1 and "has no verifier" in refused.stderr
    add_colour_verifier(bundle, score=0.4)
    (result,) = json.loads(minefire("predict", bundle, bundle / "probe-0.jpg", "--verify", "--json").stdout)
    assert [(each["label"], each["score"]) for each in result["detections"]] == [("fire", pytest.approx(0.6))]


def test_a_verifier_far_weaker_than_the_detector_is_left_out(tiny_bundle, tmp_path, caplog):
    bundle = shutil.copytree(tiny_bundle, tmp_path / "bundle")
    weak = read_manifest(add_colour_verifier(colour_bundle(tmp_path / "verifier"))).verifier
    TrainedVerifier(classes=("fire", "smoke"), shipped=weak).save(tmp_path / "verifier")
    manifest = add_alarm_model(bundle, Dataset((), ()), [], tmp_path / "verifier", ConfirmationSettings())
    assert manifest.verifier is None and "The verifier is left out" in caplog.text
    assert manifest.confirmation == DEFAULT_CONFIRMATION


@pytest.mark.slow
def test_a_trained_verifier_ships_in_int8_and_confirms_a_fire(demo_data, tiny_bundle, tmp_path, monkeypatch):
    monkeypatch.setattr("minefire.verifier.features.cache_folder", lambda: tmp_path / "cache")
    dataset, bundle = load_dataset(demo_data), shutil.copytree(tiny_bundle, tmp_path / "bundle")
    calm = Clip(demo_video(tmp_path / "calm.mp4", "blinking", 4), "calm", "beacon", split="train")
    train_verifier(dataset, [calm], tmp_path / "verifier", VerifierSettings(epochs=16))
    assert TrainedVerifier.load(tmp_path / "verifier").held_out.keys() == {"beacon"}

    pinned = ConfirmationSettings(thresholds={"smoke": 0.9})
    add_alarm_model(bundle, dataset, [calm], tmp_path / "verifier", pinned)
    manifest = verify_bundle(bundle)
    assert manifest.verifier.metrics["map50"] > 0.6
    assert manifest.verifier.precision == "int8" and manifest.files[manifest.verifier.file].size < 30e6
    assert manifest.confirmation.verified.smoke.threshold == 0.9

    detector = Detector.load(bundle)
    fire = replay(detector, demo_video(tmp_path / "fire.mp4", "fire"))
    assert fire.verifier_problem is None and "the verifier agrees" in fire.causes[0].reason
    assert replay(detector, calm.path).alarms == []
