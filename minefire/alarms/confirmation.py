"""Judges a track by the bundle's confirmation, and says why in words."""

from pathlib import Path
from typing import NamedTuple

from minefire.alarms.tracks import SHORTEST_SECONDS, WINDOW_SECONDS, Track
from minefire.core.confirmation import HAZARDS, Confirmation, Hazard, Rule, Sign, logit, sigmoid

DEFAULT_FILE = Path(__file__).with_name("default_confirmation.json")
DEFAULT_CONFIRMATION = Confirmation.model_validate_json(DEFAULT_FILE.read_bytes())

_WORDS: dict[Sign, str] = {
    "detector": "the detector keeps finding it",
    "verifier": "the verifier agrees",
    "smoke_beside": "smoke is seen beside it",
    "flicker": "it flickers like a flame",
    "billowing": "it billows",
    "verified_billowing": "it billows",
    "lamp_shape": "it has a lamp's shape",
}
# Close looks see many more small lamps and wisps than the whole frame does, so they must show more. Both
# were chosen on drills and calm clips: a flame's least mean flicker, and the factor on smoke's evidence.
_CLOSE_FLICKER = {True: 0.3, False: 0.4}  # With the verifier, and with the detector alone
_CLOSE_SMOKE = 1.35
_WORTH_MENTIONING = 0.15  # A sign's share of what an alarm needs


class Verdict(NamedTuple):
    """`evidence` is the way from no sign at all, 0, to the rule's threshold, 1."""

    evidence: float
    rule: Rule
    signs: dict[Sign, float]
    projected: float  # What the evidence will be once a young track has filled its window

    def reason(self, label: str) -> str:
        shares = {sign: weight * self.signs[sign] for sign, weight in self.rule.weights.items()}
        first, *others = sorted(shares, key=lambda sign: -shares[sign])
        least = _WORTH_MENTIONING * _needed(self.rule)
        named = (first, *(sign for sign in others if shares[sign] >= least))
        words = list(dict.fromkeys(_WORDS[sign] for sign in named))
        listed = " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
        probability = min(sigmoid(self.rule.bias + sum(shares.values())), 0.99)
        return f"{label.capitalize()}: {listed} (confidence {probability:.0%})."


def hazards_of(label: str) -> tuple[Hazard, ...]:
    """A class that is named neither fire nor smoke may show the signs of either."""
    return tuple(hazard for hazard in HAZARDS if hazard == label) or HAZARDS


def judge(track: Track, confirmation: Confirmation) -> Verdict:
    """The most alarming of the rules that apply, so that a gap in the verifier's answers hides nothing."""
    verdicts = []
    for hazard in hazards_of(track.detection.label):
        signs, states = track.mean_signs(hazard)
        filled = min(max(track.age, SHORTEST_SECONDS) / WINDOW_SECONDS[hazard], 1)
        for is_verified in states:
            rule = (confirmation.verified if is_verified else confirmation.unverified)[hazard]
            total = sum(weight * signs[sign] for sign, weight in rule.weights.items())
            evidence = total / _needed(rule)
            if track.is_close and hazard == "fire":
                evidence = min(evidence, signs["flicker"] / _CLOSE_FLICKER[is_verified])
            elif track.is_close:
                evidence /= _CLOSE_SMOKE
            verdicts.append(Verdict(evidence, rule, signs, evidence / filled))
    return max(verdicts, key=lambda verdict: verdict.evidence)


def _needed(rule: Rule) -> float:
    return logit(rule.threshold) - rule.bias
