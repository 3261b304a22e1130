"""Puts a run's candidates before the gate, records each verdict and moves the aliases."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from minefire.core.errors import MinefireError, TransientError
from minefire.data.dataset import Dataset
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
from minefire.registry.entrants import Entrant
from minefire.registry.gate import contest_on_clips, contest_on_images, missed_floors
from minefire.registry.settings import GateSettings
from minefire.registry.store import Registry, Version

log = logging.getLogger(__name__)

_MAX_REASONS = 8
_TWIN = "A version with the same data and recipe was rolled back."


class _Ruling(NamedTuple):
    verdict: str
    reasons: list[str]
    rival: Assessment | None = None


def review(
    registry: Registry, entrants: Sequence[Entrant], dataset: Dataset, clips: Path, settings: GateSettings
) -> None:
    """The candidates that pass the floors challenge the champion, best mAP50 first, until one wins."""
    log.info("Scoring the candidates for the gate.")
    scored = {entrant.version.number: Assessment(entrant.bundle, dataset, clips) for entrant in entrants}
    champion = registry.find(CHAMPION)
    beaten = str(champion.number) if champion else "none"
    rival = _assess_champion(registry, champion, scored, dataset, clips) if champion else None
    withdrawn = {
        each.tags.get("training_hash") for each in registry.versions() if each.verdict == ROLLED_BACK
    }

    leader: Version | None = None  # The champion, or the one about to be
    challenger: Version | None = None
    overruled = False  # A person has put another version in the place of a better-ranked one.
    versions = [entrant.version for entrant in entrants]
    for version in sorted(versions, key=lambda each: -scored[each.number].figures.get("map50", 0)):
        if champion and version.number == champion.number:
            leader = leader or version
        elif version.verdict in (PROMOTED, ROLLED_BACK):
            overruled = True
        elif not (overruled and version.verdict):
            ruling = _rule(scored[version.number], rival, leader, settings)
            if ruling.verdict == PROMOTED and version.tags["training_hash"] in withdrawn:
                ruling = _Ruling(WAITING, [_TWIN, *ruling.reasons], ruling.rival)
            if ruling.verdict in (PROMOTED, WAITING):
                leader = challenger = version
            elif ruling.rival:
                challenger = challenger or version
            _record(registry, version, scored[version.number], ruling, beaten)
    if challenger:
        with registry.lock():
            aliases.set_alias(registry, CHALLENGER, challenger)


def _assess_champion(
    registry: Registry, champion: Version, scored: Mapping[int, Assessment], dataset: Dataset, clips: Path
) -> Assessment | MinefireError:
    if champion.number in scored:
        return scored[champion.number]
    try:
        with TemporaryDirectory() as scratch:
            registry.download(champion, Path(scratch))
            return Assessment(Path(scratch), dataset, clips)
    except TransientError:
        raise
    except MinefireError as error:
        return error


def _rule(
    new: Assessment, rival: Assessment | MinefireError | None, leader: Version | None, settings: GateSettings
) -> _Ruling:
    if missed := missed_floors(new.figures, new.classes, settings):
        return _Ruling(REFUSED, missed)
    if leader:
        return _Ruling(PASSED_OVER, [f"Version {leader.number} ranks higher by mAP50 on val."])
    passes = WAITING if settings.approval else PROMOTED
    if rival is None:
        return _Ruling(
            passes, ["It is the best candidate that passes the floors, and there was no champion."]
        )
    if isinstance(rival, MinefireError):
        return _Ruling(WAITING, [f"It passes the floors, but the champion cannot be scored: {rival}"])

    on_images = contest_on_images(differences(new.draws, rival.draws), new.classes)
    on_clips = contest_on_clips(new.clips, rival.clips, settings)
    if losses := on_images.losses + on_clips.losses:
        return _Ruling(REFUSED, losses, rival)
    if not (gains := on_images.gains + on_clips.gains):
        scores = f"{new.figures['map50']:.3f} against {rival.figures['map50']:.3f}"
        return _Ruling(REFUSED, [f"It does not beat the champion: mAP50 on val is {scores}."], rival)
    if dropped := [name for name in rival.detector.classes if name not in new.classes]:
        return _Ruling(
            WAITING, [f"Unlike the champion, it does not detect {', '.join(dropped)}.", *gains], rival
        )
    return _Ruling(passes, gains, rival)


def _record(
    registry: Registry, version: Version, assessment: Assessment, ruling: _Ruling, beaten: str
) -> None:
    more = len(ruling.reasons) - _MAX_REASONS
    reasons = [*ruling.reasons[:_MAX_REASONS], *[f"And {more} more."] * (more > 0)]
    with_clips = ruling.rival is not None or ruling.verdict in (PROMOTED, WAITING)
    card = model_card(version, ruling.verdict, reasons, assessment, ruling.rival, with_clips)
    registry.client.update_model_version(registry.name, str(version.number), card)
    registry.tag(
        version,
        val_map50=f"{assessment.figures.get('map50', 0):.4f}",
        latency_ms=f"{assessment.figures['latency_ms']:.1f}",
        compared_with=beaten,
    )
    if ruling.verdict == PROMOTED:
        aliases.promote_over(registry, version, beaten, " ".join(reasons), by="the gate")
    else:
        aliases.record_verdict(registry, version, ruling.verdict, " ".join(reasons))
