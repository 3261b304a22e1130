"""Puts a run's candidates before the gate, records each verdict and moves the aliases."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from minefire.core.errors import MinefireError, TransientError
from minefire.data.clips import Clip
from minefire.data.dataset import Dataset
from minefire.drill.clips import drill_clips
from minefire.metrics.bootstrap import differences
from minefire.registry import aliases
from minefire.registry.aliases import (
    CHALLENGER,
    CHAMPION,
    PASSED_OVER,
    PROMOTED,
    REFUSED,
    ROLLED_BACK,
    WAITING,
)
from minefire.registry.assessment import Assessment
from minefire.registry.card import model_card
from minefire.registry.gate import Comparison, compare_on_clips, compare_on_images, missed_floors
from minefire.registry.settings import GateSettings
from minefire.registry.store import Registry, Version
from minefire.registry.tracking import EXPERIMENT_BUNDLE, finished_run, log_text, run_parameters

log = logging.getLogger(__name__)

_MAX_REASONS = 8
_GATE_PATH = "gate"  # In a run's artifacts
_VAL_IMAGES = f"{_GATE_PATH}/val-images.json"


class _Champion(NamedTuple):
    scores: Assessment
    images: set[str]  # The hashes of the `val` that it was judged on


class _Decision(NamedTuple):
    verdict: str
    reasons: list[str]
    champion: Assessment | None = None  # If the two were compared


def review(
    registry: Registry,
    bundles: Mapping[int, Path],
    dataset: Dataset,
    clips: Sequence[Clip],
    settings: GateSettings,
) -> None:
    """`bundles` are by version. Those that pass the floors challenge, best mAP50 first, until one wins."""
    log.info("Scoring the candidates for the gate.")
    with TemporaryDirectory() as scratch:
        _review(registry, bundles, dataset, [*clips, *drill_clips(clips, Path(scratch))], settings)


def _review(
    registry: Registry,
    bundles: Mapping[int, Path],
    dataset: Dataset,
    clips: Sequence[Clip],
    settings: GateSettings,
) -> None:
    versions = [registry.get(number) for number in bundles]
    scored = {number: Assessment(bundle, dataset, clips) for number, bundle in bundles.items()}
    current = registry.find(CHAMPION)
    compared_with = str(current.number) if current else "none"
    champion = _assess_champion(registry, current, scored, dataset, clips) if current else None

    leader: Version | None = None  # The champion, or the one about to be
    challenger: Version | None = None
    overruled = False  # A person has put another version in the place of a better-ranked one.
    for version in sorted(versions, key=lambda each: -scored[each.number].metrics.get("map50", 0)):
        if current and version.number == current.number:
            leader = leader or version
        elif version.verdict in (PROMOTED, ROLLED_BACK):
            overruled = True
        elif not (overruled and version.verdict):
            decision = _decide(scored[version.number], champion, leader, settings)
            if decision.verdict == PROMOTED and (doubts := list(_doubts(registry, version, dataset))):
                decision = _Decision(WAITING, [*doubts, *decision.reasons], decision.champion)
            if decision.verdict in (PROMOTED, WAITING):
                leader = challenger = version
            elif decision.champion:
                challenger = challenger or version
            _record(registry, version, scored[version.number], decision, compared_with)
    if challenger:
        with registry.lock():
            aliases.set_alias(registry, CHALLENGER, challenger)


def _assess_champion(
    registry: Registry,
    champion: Version,
    scored: Mapping[int, Assessment],
    dataset: Dataset,
    clips: Sequence[Clip],
) -> _Champion | MinefireError:
    try:
        with TemporaryDirectory() as scratch:
            if not (scores := scored.get(champion.number)):
                registry.download(champion, Path(scratch, "bundle"))
                scores = Assessment(Path(scratch, "bundle"), dataset, clips)
            if not registry.artifacts(champion.run_id).list_artifacts(_GATE_PATH):
                return _Champion(scores, set())
            images = Path(registry.artifacts(champion.run_id).download_artifacts(_VAL_IMAGES, scratch))
            return _Champion(scores, set(json.loads(images.read_bytes())))
    except TransientError:
        raise
    except MinefireError as error:
        return error


def _decide(
    new: Assessment,
    champion: _Champion | MinefireError | None,
    leader: Version | None,
    settings: GateSettings,
) -> _Decision:
    if missed := missed_floors(new.metrics, new.classes, settings):
        return _Decision(REFUSED, missed)
    if leader:
        return _Decision(PASSED_OVER, [f"Version {leader.number} ranks higher by mAP50 on val."])
    passes = WAITING if settings.approval else PROMOTED
    if champion is None:
        return _Decision(
            passes, ["It is the best candidate that passes the floors, and there was no champion."]
        )
    if isinstance(champion, MinefireError):
        return _Decision(WAITING, [f"It passes the floors, but the champion cannot be scored: {champion}"])

    old = champion.scores
    # Only classes that both alarm on are compared, so that no other class can make up for a loss.
    shared = [name for name in new.alarm_classes if name in old.alarm_classes]
    gains, losses = _compare(new, champion, shared, settings)
    if losses:
        return _Decision(REFUSED, losses, old)
    if dropped := [name for name in old.detector.classes if name not in new.classes]:
        return _Decision(
            WAITING, [f"Unlike the champion, it does not detect {', '.join(dropped)}.", *gains], old
        )
    if silenced := [name for name in old.alarm_classes if name not in shared]:
        return _Decision(
            WAITING, [f"Unlike the champion, it does not alarm on {', '.join(silenced)}.", *gains], old
        )
    verifiers = [side.detector.manifest.verifier is not None for side in (new, old)]
    if verifiers == [False, True]:
        return _Decision(WAITING, ["Unlike the champion, it has no verifier.", *gains], old)
    if gains:
        return _Decision(passes, gains, old)
    ours, theirs = (side.metrics_on(shared).get("map50", 0) for side in (new, old))
    scores = f"{ours:.3f} against {theirs:.3f}"
    no_gain = f"It does not beat the champion: mAP50 of {', '.join(shared)} on val is {scores}."
    new_alarms = set(new.alarm_classes) - set(shared)
    added = [name for name in new.classes if name in new_alarms or name not in old.classes]
    if added := added + ["a verifier"] * (verifiers == [True, False]):
        return _Decision(WAITING, [no_gain, f"But it adds {', '.join(added)}."], old)
    return _Decision(REFUSED, [no_gain], old)


def _compare(
    new: Assessment, champion: _Champion, classes: Sequence[str], settings: GateSettings
) -> Comparison:
    def on_images(images: set[str]) -> Comparison:
        if not classes:
            return Comparison([], [])
        changes = differences(new.bootstrap(classes, images), champion.scores.bootstrap(classes, images))
        return compare_on_images(changes, classes)

    val = {sample.sha256 for sample in new.val}
    gains, losses = on_images(val)
    # Images that are new in val favour the newer model, and could hide a loss on the others.
    if not losses and (shared := val & champion.images) and shared != val:
        where = f"On the {len(shared):,} val images that the champion was judged on"
        losses = [f"{where}: {loss}" for loss in on_images(shared).losses]
    on_clips = compare_on_clips(new.clips, champion.scores.clips, settings)
    return Comparison(gains + on_clips.gains, losses + on_clips.losses)


def _doubts(registry: Registry, version: Version, dataset: Dataset) -> Iterator[str]:
    """Reasons to leave a winner to a person."""
    if finished_run(registry, EXPERIMENT_BUNDLE, version.bundle_hash):
        yield "It was made by `dvc exp run`, which leaves its settings in the workspace."
    recipe = run_parameters(registry, version.run_id) | {"model": version.tags["model"]}
    for other in registry.versions():
        if other.verdict != ROLLED_BACK:
            continue
        data_hash = other.tags.get("data_hash", "")
        # Two releases may not have the same recipe fields, so those that both have are compared.
        other_recipe = run_parameters(registry, other.run_id) | {"model": other.tags.get("model", "")}
        same_recipe = all(other_recipe.get(key, value) == value for key, value in recipe.items())
        if same_recipe and (data_hash == version.tags["data_hash"] or dataset.has_digest(data_hash)):
            yield f"Version {other.number}, with the same data and recipe, was rolled back."


def _record(
    registry: Registry, version: Version, scores: Assessment, decision: _Decision, compared_with: str
) -> None:
    more = len(decision.reasons) - _MAX_REASONS
    reasons = [*decision.reasons[:_MAX_REASONS], *[f"And {more} more."] * (more > 0)]
    with_clips = decision.champion is not None or decision.verdict in (PROMOTED, WAITING)
    card = model_card(version, decision.verdict, reasons, scores, decision.champion, with_clips)
    registry.client.update_model_version(registry.name, str(version.number), card)
    log_text(registry, version.run_id, json.dumps([sample.sha256 for sample in scores.val]), _VAL_IMAGES)
    registry.tag(
        version,
        val_map50=f"{scores.metrics.get('map50', 0):.4f}",
        latency_ms=f"{scores.latency_ms:.1f}",
        compared_with=compared_with,
    )
    if decision.verdict == PROMOTED:
        aliases.promote_over(registry, version, compared_with, " ".join(reasons), by="the gate")
    else:
        aliases.record_verdict(registry, version, decision.verdict, " ".join(reasons))
