"""The gate with real bundles and a real store. `least` is the redness above which a model sees fire."""

import pytest

from minefire.data.demo.clips import demo_clip
from minefire.registry import aliases
from minefire.registry.entrants import Entrant, is_reviewed, mark_reviewed
from minefire.registry.review import review
from minefire.registry.settings import GateSettings
from minefire.registry.versions import register_bundle
from minefire.runtime.recording import write_video

SEES_ALL_FIRES, SEES_LAMPS_TOO, MISSES_FAINT_FIRES, MISSES_ONE_MORE = 120, 80, 200, 235


@pytest.fixture
def gate(registry, val, tmp_path):
    def run(*folders, **settings):
        entrants = [Entrant(register_bundle(registry, folder), folder) for folder in folders]
        lenient = {"max_latency_ms": 60_000, "max_false_alarm_rate": 1}
        review(registry, entrants, val, tmp_path / "clips", GateSettings(**lenient | settings))
        return [registry.get(entrant.version.number) for entrant in entrants]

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
    assert registry.aliases() == {"champion": 1, "challenger": 1}


def test_a_rolled_back_model_that_was_only_exported_again_waits_for_a_person(gate, bundle, registry):
    gate(bundle("old", MISSES_FAINT_FIRES))
    gate(bundle("new", SEES_ALL_FIRES))
    aliases.rollback(registry, "")
    (twin,) = gate(bundle("new", SEES_ALL_FIRES + 1))
    assert (twin.number, twin.verdict) == (3, "awaiting approval")


def test_a_champion_that_cannot_be_scored_is_left_to_a_person(gate, bundle, registry, store):
    (old,) = gate(bundle("old", MISSES_FAINT_FIRES))
    next(store.glob(f"mlartifacts/*/{old.run_id}/**/*.onnx")).write_bytes(b"damaged")
    (new,) = gate(bundle("new"))
    assert new.verdict == "awaiting approval"
    assert registry.aliases()["champion"] == 1


def test_a_review_holds_until_the_conditions_or_the_champion_change(bundle, registry):
    folder = bundle("only")
    mark_reviewed(registry, [Entrant(register_bundle(registry, folder), folder)], "today")
    entrants = [Entrant(registry.get(1), folder)]
    assert is_reviewed(registry, entrants, "today")
    assert not is_reviewed(registry, entrants, "new clips")
    aliases.promote(registry, register_bundle(registry, bundle("other")), "")
    assert not is_reviewed(registry, entrants, "today")
