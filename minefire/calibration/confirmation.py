"""From clips to a confirmation: refitted where there are enough, and otherwise the default."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

from minefire.alarms.confirmation import DEFAULT_CONFIRMATION
from minefire.calibration.fit import fit_rule, out_of_fold_rules
from minefire.calibration.operating_point import choose_operating_point
from minefire.calibration.settings import ConfirmationSettings
from minefire.calibration.traces import Trace, roadway_clips, trace_clip, trace_overlay, trace_roadway
from minefire.core.confirmation import HAZARDS, Confirmation, Hazard, Rule, Rules, Sign
from minefire.core.parallel import map_ahead
from minefire.core.progress import progress
from minefire.core.settings import validated
from minefire.data.clips import Clip
from minefire.runtime.detector import Detector

log = logging.getLogger(__name__)

# With fewer scenes than this, a site's own fit would be worse than the default.
FEWEST_FIRE_SCENES, FEWEST_CALM_SCENES = 10, 20
_MOST_OVERLAYS = 40
_SIGNS: dict[Hazard, tuple[Sign, ...]] = {
    "fire": ("detector", "flicker", "lamp_shape"),
    "smoke": ("detector", "billowing"),
}
_VERIFIER_SIGNS: dict[Hazard, tuple[Sign, ...]] = {
    "fire": ("verifier", "smoke_beside"),
    "smoke": ("verifier", "verified_billowing"),
}

# Gives a verifier that has not learnt from this scene, or the shipped one for None.
VerifierFor = Callable[[str | None], Detector | None]


def fit_confirmation(
    detector: Detector, verifier_for: VerifierFor, clips: Sequence[Clip], settings: ConfirmationSettings
) -> Confirmation:
    """`train` clips fit the weights. They, out of fold, and `val` clips choose the thresholds."""
    train, val = ([clip for clip in clips if clip.split == split] for split in ("train", "val"))
    fires, calms = (len({clip.scene for clip in train if clip.kind == kind}) for kind in ("fire", "calm"))
    jobs = [partial(trace_clip, clip, detector, verifier_for(clip.scene)) for clip in (*val, *train)]
    if can_refit := fires >= FEWEST_FIRE_SCENES and calms >= FEWEST_CALM_SCENES:
        jobs += _generated_clips(detector, verifier_for, [clip for clip in train if clip.kind == "calm"])
    elif train:
        log.info(
            "Keeping the default confirmation: refitting takes %d scenes of fire and %d calm ones in train, "
            "and there are %d and %d.",
            FEWEST_FIRE_SCENES,
            FEWEST_CALM_SCENES,
            fires,
            calms,
        )
    traces = list(progress(map_ahead(lambda job: job(), jobs), "Replaying", total=len(jobs), unit="clip"))
    has_verifier = verifier_for(None) is not None

    def rules(default: Rules, is_verified: bool) -> Rules:
        is_traced = has_verifier or not is_verified
        fitted_on = traces[len(val) :] if can_refit and is_traced else []
        chosen = {
            hazard: _rule(
                default[hazard], hazard, is_verified, traces if is_traced else [], fitted_on, settings
            )
            for hazard in HAZARDS
        }
        return Rules(fire=chosen["fire"], smoke=chosen["smoke"])

    source = f"{len(train)} clips of {len({clip.scene for clip in train})} scenes, and generated ones"
    return Confirmation(
        verified=rules(DEFAULT_CONFIRMATION.verified, is_verified=True),
        unverified=rules(DEFAULT_CONFIRMATION.unverified, is_verified=False),
        fitted_on=source if can_refit else DEFAULT_CONFIRMATION.fitted_on,
    )


def _generated_clips(
    detector: Detector, verifier_for: VerifierFor, calm: Sequence[Clip]
) -> list[partial[Trace]]:
    chosen = calm[:: -(-len(calm) // _MOST_OVERLAYS)]
    return [
        *(partial(trace_overlay, clip, "plume", detector, verifier_for(clip.scene)) for clip in chosen),
        *(partial(trace_overlay, clip, "dust", detector, verifier_for(clip.scene)) for clip in chosen[::2]),
        *(partial(trace_roadway, kind, seed, verifier_for(None)) for kind, seed in roadway_clips()),
    ]


def _rule(
    default: Rule,
    hazard: Hazard,
    is_verified: bool,
    traces: Sequence[Trace],
    fitted_on: Sequence[Trace],
    settings: ConfirmationSettings,
) -> Rule:
    rule, start, held_out = default, default.threshold, dict.fromkeys(traces, default)
    if fitted_on:
        signs = _SIGNS[hazard] + (_VERIFIER_SIGNS[hazard] if is_verified else ())
        rule, start = fit_rule(fitted_on, hazard, signs), 0.5
        held_out = dict.fromkeys(traces, rule) | dict(out_of_fold_rules(fitted_on, hazard, signs))
    threshold = settings.thresholds.get(hazard)
    if threshold is None:
        point = choose_operating_point(held_out, hazard, start, settings.false_alarms_per_hour)
        threshold = point.threshold
        if traces:
            log.info(
                "%s %s the verifier: a threshold of %.2f catches %d of %d held-out clips in time, "
                "generated ones included, with %d false alarms in %.2g calm hours.",
                hazard.capitalize(),
                "with" if is_verified else "without",
                threshold,
                point.caught,
                point.clips,
                point.false_alarms,
                point.calm_hours,
            )
    return validated(Rule, rule.model_dump() | {"threshold": threshold}, f"confirmation.thresholds.{hazard}")
