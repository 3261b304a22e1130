import copy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from minefire.core.errors import MinefireError
from minefire.data.prepare import load_dataset
from minefire.models.blocks.fusion import fold_frozen_norms
from minefire.models.catalogue import recipe_for
from minefire.models.detectors import build_model
from minefire.models.recipe import Recipe
from minefire.models.weights import load_starting_weights
from minefire.training.checkpoint import run_folder
from minefire.training.optimizers import lr_factor, make_optimizers
from minefire.training.trained import TrainedModel
from minefire.training.trainer import train


class KilledError(Exception):
    pass


@pytest.fixture(scope="module")
def dataset(demo_data):
    whole = load_dataset(demo_data)
    return replace(whole, samples=(*whole.split("train")[:16], *whole.split("val")[:8]))


def small(**overrides):
    settings = {"weights": "scratch", "image_size": 64, "width": 0.25, "epochs": 4, "batch_size": 8}
    return recipe_for("minefire-nano", **settings | overrides)


def same_weights(first, second):
    return all(map(torch.equal, first.network.state_dict().values(), second.network.state_dict().values()))


@pytest.mark.parametrize("optimizer", ["muon", "sgd"])
def test_a_killed_run_ends_exactly_as_an_unbroken_one(dataset, tmp_path, optimizer):
    def kill(figures):
        if figures["epoch"] == 2:
            raise KilledError

    recipe, seen = small(optimizer=optimizer), []
    with pytest.raises(KilledError):
        train(recipe, dataset, tmp_path / "broken", [kill])
    resumed = train(recipe, dataset, tmp_path / "broken", [seen.append])
    unbroken = train(recipe, dataset, tmp_path / "unbroken")
    assert [figures["epoch"] for figures in seen] == [3, 4]
    assert [each["loss"] for each in resumed.history] == [each["loss"] for each in unbroken.history]
    assert same_weights(resumed, unbroken)


def test_only_a_changed_run_trains_again(dataset, tmp_path):
    first, seen = train(small(epochs=1), dataset, tmp_path), []
    assert same_weights(train(small(epochs=1), dataset, tmp_path, [seen.append]), first)
    assert not seen
    assert not same_weights(train(small(epochs=1, seed=1), dataset, tmp_path), first)


def test_training_stops_when_val_stops_improving(dataset, tmp_path):
    history = train(small(epochs=200, patience=2, learning_rate=1e-9), dataset, tmp_path).history
    fitness = [each["val_map50"] + each["val_map50_95"] for each in history]
    assert len(history) == fitness.index(max(fitness)) + 1 + 2


def test_a_budget_in_minutes_ends_the_run(dataset, tmp_path):
    history = train(small(epochs=100_000, patience=100_000, minutes=0.01), dataset, tmp_path).history
    assert history[-1]["epoch"] < 1000
    assert "val_map50" in history[-1]


def test_a_nan_loss_is_an_error(dataset, tmp_path):
    weights = build_model(small(), 2).network.state_dict()
    weights["heads.0.classes.bias"].fill_(float("nan"))
    save_file(weights, tmp_path / "nan.safetensors")
    with pytest.raises(MinefireError, match="loss is not finite"):
        train(small(weights=str(tmp_path / "nan.safetensors")), dataset, tmp_path)


def test_missing_or_foreign_weights_are_never_a_random_start(tmp_path):
    network = build_model(small(), 2).network
    with pytest.raises(MinefireError, match="no such weights file"):
        load_starting_weights(network, "weights/absent.safetensors")
    save_file({"other.weight": torch.zeros(3)}, tmp_path / "other.safetensors")
    with pytest.raises(MinefireError, match="0 of its 1 tensors"):
        load_starting_weights(network, str(tmp_path / "other.safetensors"))


def test_a_file_that_is_no_weights_is_refused_before_it_is_hashed(dataset, tmp_path):
    (tmp_path / "disk.img").write_bytes(bytes(1000))
    with pytest.raises(MinefireError, match=r"disk.img: not a safetensors file"):
        run_folder(tmp_path, small(weights=str(tmp_path / "disk.img")), dataset)


def test_folding_frozen_norms_changes_no_gradient():
    torch.manual_seed(0)
    plain = build_model(small(weights="pretrained"), 2).network.backbone.train()
    for norm in (layer for layer in plain.modules() if isinstance(layer, torch.nn.BatchNorm2d)):
        norm.running_mean.normal_(0, 0.1)
        norm.running_var.uniform_(0.5, 2)
    folded = copy.deepcopy(plain)
    weights = [[each for each in backbone.parameters() if each.requires_grad] for backbone in (plain, folded)]
    fold_frozen_norms(folded)
    images, gradients = torch.rand(2, 3, 64, 64), []
    for backbone, learnt in zip((plain, folded), weights, strict=True):
        sum(level.square().sum() for level in backbone(images)).backward()
        gradients.append([weight.grad for weight in learnt])
    for wanted, got in zip(*gradients, strict=True):
        assert (got - wanted).norm() <= 0.01 * wanted.norm()
    assert folded.body.bn1(images) is images  # Its work is now the convolution's.


def test_a_pretrained_backbone_keeps_its_statistics_and_the_neck_learns_its_own():
    network = build_model(recipe_for("minefire-nano", width=0.25), 2).network.train()
    network(torch.rand(2, 3, 96, 96))
    moved = {
        name.split(".")[0] for name, mean in network.named_buffers() if "running_mean" in name and mean.any()
    }
    assert moved == {"neck", "heads"}


@pytest.mark.parametrize(("schedule", "quarter"), [("linear", 0.7525), ("cosine", 0.855)])
def test_the_rate_warms_up_and_then_falls_to_a_hundredth(schedule, quarter):
    factors = [lr_factor(small(schedule=schedule), done) for done in (0, 0.25, 1)]
    assert factors == pytest.approx([0.05, quarter, 0.01], abs=1e-3)


@pytest.mark.parametrize(
    ("optimizer", "kinds"), [("sgd", ["SGD"]), ("adamw", ["AdamW"]), ("muon", ["Muon", "AdamW"])]
)
def test_each_weight_gets_its_recipes_rate_momentum_and_decay(optimizer, kinds):
    settings = {"learning_rate": 0.1, "backbone_rate": 0.5, "momentum": 0.8, "weight_decay": 0.3}
    recipe = small(weights="pretrained", optimizer=optimizer, **settings)
    network = build_model(recipe, 2).network
    optimizers = make_optimizers(network, recipe, torch.float32)
    assert [type(each).__name__ for each in optimizers] == kinds
    groups = {
        weight: group for each in optimizers for group in each.param_groups for weight in group["params"]
    }
    for name, weight in network.named_parameters():
        if group := groups.get(weight):
            assert group["lr"] == (0.05 if name.startswith("backbone") else 0.1)
            assert group["weight_decay"] == (0.3 if weight.ndim > 1 else 0)
            assert (group.get("momentum") or group["betas"][0]) == 0.8
        assert bool(group) == weight.requires_grad


def test_partly_frozen_leaves_the_stem_alone_and_trains_the_late_stages():
    body = build_model(recipe_for("capan", switches={"partly_frozen": True}), 2).network.backbone.body
    assert (body.conv_stem.weight.requires_grad, body.blocks[-1][0].conv_pw.weight.requires_grad) == (
        False,
        True,
    )


def test_a_stored_recipe_with_a_removed_key_opens(caplog):
    assert Recipe.model_validate(small().model_dump() | {"progressive_size": True}) == small()
    assert "`progressive_size` was removed" in caplog.text


def test_the_command_learns_the_demo_scenes(tiny_bundle):
    history = TrainedModel.load(tiny_bundle / "training").history
    assert history[-1]["val_map50"] > 0.15
    assert history[-1]["loss"] < 0.8 * history[0]["loss"]


@pytest.mark.slow
def test_two_processes_stay_identical_and_learn_as_one_does(demo_data, tmp_path):
    script = Path(__file__).with_name("replica.py")
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    for processes in (1, 2):
        out = tmp_path / str(processes)
        subprocess.run(
            [*launch, f"--nproc-per-node={processes}", script, demo_data, out], check=True, timeout=600
        )
    first, second = (load_file(tmp_path / "2" / f"replica-{rank}.safetensors") for rank in (0, 1))
    assert all(torch.equal(first[name], second[name]) for name in first)
    alone, together = (TrainedModel.load(tmp_path / name / "trained").history for name in "12")
    assert together[-1]["loss"] == pytest.approx(alone[-1]["loss"], rel=0.15)
    assert together[-1]["loss"] < 0.8 * together[0]["loss"]
