"""The gate with real bundles and a real store. `least` is the redness above which a model sees fire."""

import re
from dataclasses import replace

import numpy as np
import onnx
import pytest

from minefire.core.bundle import describe_file, read_manifest
from minefire.data.clips import load_clips
from minefire.data.demo.clips import demo_clip
from minefire.registry import aliases
from minefire.registry.review import review
from minefire.registry.settings import GateSettings
from minefire.registry.versions import register_bundle
from minefire.runtime.recording import write_video

SEES_ALL_FIRES, SEES_LAMPS_TOO, MISSES_FAINT_FIRES, MISSES_ONE_MORE = 120, 80, 200, 235


@pytest.fixture
def gate(registry, val, tmp_path):
    def run(*folders, data=val, **settings):
        bundles = {register_bundle(registry, folder).number: folder for folder in folders}
        clips = load_clips(tmp_path / "clips") if (tmp_path / "clips").exists() else []
        lenient = {"max_latency_ms": 60_000, "max_false_alarm_rate": 1}
        review(registry, bundles, data, clips, GateSettings(**lenient | settings))
        return [registry.get(number) for number in bundles]

    return run


def test_the_best_candidate_becomes_the_first_champion(gate, bundle, registry):
    worse, better = gate(bundle("worse", MISSES_FAINT_FIRES), bundle("better", SEES_ALL_FIRES))
    assert (worse.verdict, better.verdict) == ("passed over", "promoted")
    assert registry.aliases() == {"champion": 2, "challenger": 2}


@pytest.mark.parametrize(
    "floor",
    [{"min_map50": 0.9}, {"min_recall": 0.9}, {"max_latency_ms": 1e-6}],
    ids=lambda floor: next(iter(floor)),
)
def test_nothing_under_a_floor_gets_an_alias(gate, bundle, registry, floor):
    (version,) = gate(bundle("weak", MISSES_FAINT_FIRES), **floor)
    assert version.verdict == "refused"
    assert f"gate.{next(iter(floor))}" in version.tags["reasons"]
    assert registry.aliases() == {}


def test_a_better_model_replaces_the_champion_and_its_card_compares_them(gate, bundle, registry):
    gate(bundle("old", MISSES_FAINT_FIRES))
    (new,) = gate(bundle("new", SEES_ALL_FIRES))
    assert registry.aliases() == {"champion": 2, "previous": 1, "challenger": 2}
    assert new.tags["reasons"].startswith("mAP50 is higher")
    card = registry.client.get_model_version(registry.name, "2").description
    assert "| Recall of fire | 1.000 | 0.676 |" in card
    assert new.bundle_hash in card
    assert "<b>" not in card


@pytest.mark.parametrize(
    ("champion", "challenger", "reason"),
    [
        (SEES_ALL_FIRES, MISSES_FAINT_FIRES, "Recall of fire is worse"),
        (SEES_ALL_FIRES, SEES_ALL_FIRES, "does not beat"),
        (MISSES_FAINT_FIRES, MISSES_ONE_MORE, "does not beat"),  # One scene of 49 is noise, not "worse".
        (MISSES_FAINT_FIRES, SEES_LAMPS_TOO, "fires on more empty images"),  # Despite a higher mAP50
    ],
)
def test_the_champion_stays(gate, bundle, registry, champion, challenger, reason):
    gate(bundle("old", champion))
    (new,) = gate(bundle("new", challenger))
    assert new.verdict == "refused"
    assert reason in new.tags["reasons"]
    assert registry.aliases() == {"champion": 1, "challenger": 2}


def test_fewer_false_alarms_win_at_the_same_map50(gate, bundle, registry):
    gate(bundle("old", SEES_LAMPS_TOO))
    (new,) = gate(bundle("new", SEES_ALL_FIRES))
    assert "fewer empty images" in new.tags["reasons"]
    assert registry.aliases()["champion"] == 2


def test_a_missed_fire_clip_outweighs_val(gate, bundle, registry, tmp_path):
    """The clip's flame is pale enough for only the model that also sees lamps."""

    def pale(frame):
        frame[..., 0] = frame[..., 0].clip(frame[..., 2].clip(100) - 100)
        return frame

    frames = ((seconds, pale(frame)) for seconds, frame, _ in demo_clip("fire", seconds=8, fps=5))
    write_video(tmp_path / "clips/fire/belt.mp4", frames)
    gate(bundle("old", SEES_LAMPS_TOO))
    (new,) = gate(bundle("new", 140))
    assert new.tags["reasons"] == "It misses the fire in belt.mp4, which the champion alarms on."
    assert registry.aliases()["champion"] == 1


def test_with_approval_a_person_promotes(gate, bundle, registry):
    (version,) = gate(bundle("first"), approval=True)
    assert registry.aliases() == {"challenger": 1}
    aliases.approve(registry, version, "Looks right.", force=False)
    assert registry.aliases()["champion"] == 1


def test_a_rollback_is_not_undone_by_the_same_run_or_its_runner_up(gate, bundle, registry):
    gate(bundle("old", MISSES_ONE_MORE))
    candidates = bundle("best", SEES_ALL_FIRES), bundle("second", MISSES_FAINT_FIRES)
    gate(*candidates)
    aliases.rollback(registry, "It alarms on the welders.")
    best, second = gate(*candidates)
    assert (best.verdict, second.verdict) == ("rolled back", "passed over")
    assert registry.aliases() == {"champion": 1}


def test_each_card_leads_with_the_present_state(gate, bundle, registry):
    def states():
        cards = (registry.client.get_model_version(registry.name, number).description for number in "12")
        return [re.findall(r"\*\*Now: (.*?)\*\*", card) for card in cards]

    _, worse = gate(bundle("better"), bundle("worse", MISSES_FAINT_FIRES))
    assert states() == [["champion"], ["passed over"]]
    aliases.approve(registry, worse, "It is quicker.", force=True)
    assert states() == [["former champion"], ["champion"]]
    aliases.rollback(registry, "It is <b>blind</b>.")
    assert states() == [["champion"], ["rolled back"]]
    assert "<b>" not in registry.client.get_model_version(registry.name, "2").description


def test_a_rolled_back_model_that_was_only_exported_again_waits_for_a_person(gate, bundle, registry):
    gate(bundle("old", MISSES_FAINT_FIRES))
    gate(bundle("new", SEES_ALL_FIRES))
    aliases.rollback(registry, "")
    (twin,) = gate(bundle("new", SEES_ALL_FIRES + 1))
    assert (twin.number, twin.verdict) == (3, "awaiting approval")


def test_a_rollback_holds_though_the_data_has_a_newer_kind_of_digest(gate, bundle, registry, val):
    gate(bundle("old", MISSES_FAINT_FIRES))
    (withdrawn,) = gate(bundle("new", SEES_ALL_FIRES))
    aliases.rollback(registry, "")
    registry.tag(withdrawn, data_hash=val._digest_without_scenes)
    (again,) = gate(bundle("new", SEES_ALL_FIRES + 1))
    assert again.verdict == "awaiting approval"


def test_a_champion_that_cannot_be_scored_is_left_to_a_person(gate, bundle, registry, store):
    (old,) = gate(bundle("old", MISSES_FAINT_FIRES))
    next(store.glob(f"mlartifacts/*/{old.run_id}/**/*.onnx")).write_bytes(b"damaged")
    (new,) = gate(bundle("new"))
    assert new.verdict == "awaiting approval"
    assert registry.aliases()["champion"] == 1


def with_classes(folder, *classes, quiet=()):
    """The model's first output, which finds red, takes the first name. The second finds nothing."""
    changes = {
        "classes": classes,
        "thresholds": dict.fromkeys(classes, 0.3),
        "quiet_classes": quiet,
        "probes": [],
    }
    read_manifest(folder).model_copy(update=changes).save(folder)
    return folder


def also_boxes_people(folder):
    """Its second class gets a box round anything that is at all red, lamps included."""
    model = onnx.load(file := folder / "model-fp32.onnx")
    fire, person = (onnx.compose.add_prefix(model, prefix) for prefix in ("fire_", "person_"))
    values = {tensor.name: tensor.float_data for tensor in person.graph.initializer}
    values["person_least"][:], values["person_class_scores"][:] = [SEES_LAMPS_TOO], [0, 0.9]
    nodes = [onnx.helper.make_node("Identity", ["image"], [f"{name}_image"]) for name in ("fire", "person")]
    nodes += [*fire.graph.node, *person.graph.node]
    nodes += [
        onnx.helper.make_node("Concat", [f"fire_{name}", f"person_{name}"], [name], axis=1)
        for name in ("boxes", "scores")
    ]
    for output in model.graph.output:
        output.type.tensor_type.shape.dim[1].dim_value = 2
    constants = [*fire.graph.initializer, *person.graph.initializer]
    model.graph.CopyFrom(
        onnx.helper.make_graph(nodes, "two", model.graph.input, model.graph.output, constants)
    )
    onnx.save(model, file)
    read_manifest(folder).model_copy(update={"files": {file.name: describe_file(file)}, "probes": []}).save(
        folder
    )
    return with_classes(folder, "fire", "person", quiet=("person",))


def test_a_new_class_does_not_make_up_for_a_lower_score_on_fire(gate, bundle, registry, val):
    def with_person(sample):
        ids = np.append(sample.class_ids, 1)
        return replace(sample, boxes=np.tile(val.samples[0].boxes, (len(ids), 1)), class_ids=ids)

    fire_only = replace(val, classes=("fire", "steam"))
    gate(with_classes(bundle("old", MISSES_FAINT_FIRES), "fire", "steam"), data=fire_only)
    with_people = replace(val, classes=("fire", "person"), samples=tuple(map(with_person, val.samples)))
    (new,) = gate(also_boxes_people(bundle("new", MISSES_ONE_MORE)), data=with_people)
    assert float(new.tags["val_map50"]) > float(registry.get(1).tags["val_map50"])
    assert (new.verdict, registry.aliases()["champion"]) == ("awaiting approval", 1)
    assert "higher" not in new.tags["reasons"]


def test_a_model_that_silences_a_class_waits_for_a_person(gate, bundle):
    gate(bundle("old", MISSES_FAINT_FIRES))
    (new,) = gate(with_classes(bundle("new"), "fire", "smoke", quiet=("smoke",)))
    assert new.verdict == "awaiting approval"
    assert "does not alarm on smoke" in new.tags["reasons"]


def test_new_val_images_do_not_hide_a_loss_on_the_old_ones(gate, bundle, registry, val):
    """The challenger boxes a faint glow: beside the fire in the old images, and on it in the new ones."""
    strong, faint = val.samples[:25], val.samples[25:37]
    beside = tuple(replace(sample, boxes=sample.boxes - 60) for sample in faint)
    added = tuple(replace(faint[0], sha256=f"new {n}", scene=f"new {n}") for n in range(60))
    gate(bundle("old", MISSES_FAINT_FIRES), data=replace(val, samples=beside + strong))
    (new,) = gate(bundle("new", SEES_ALL_FIRES), data=replace(val, samples=beside + strong + added))
    assert new.verdict == "refused"
    assert new.tags["reasons"].startswith(
        "On the 37 val images that the champion was judged on: mAP50 is worse"
    )


def test_the_card_gives_false_alarms_with_hours_and_a_bound(gate, bundle, registry, tmp_path):
    write_video(
        tmp_path / "clips/calm/belt.mp4", (frame[:2] for frame in demo_clip("empty", seconds=7.4, fps=5))
    )
    gate(bundle("quiet"))
    card = registry.client.get_model_version(registry.name, "1").description
    assert "| Hours of calm clips | 0.002 |\n| False alarms in them | 0 |" in card
    assert float(re.search(r"at most \(95%\) \| ([\d.]+)", card)[1]) == pytest.approx(3 / 0.002, rel=0.05)
