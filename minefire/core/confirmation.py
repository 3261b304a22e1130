"""The confirmation as a bundle stores it: logistic models from a track's recent signs to a probability."""

import math
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from minefire.core.settings import Settings

# Each is 0 (absent) to 1 (plain). `alarms.tracks` measures them.
Sign = Literal[
    "detector",
    "verifier",
    "smoke_beside",
    "flicker",
    "billowing",
    "lamp_shape",
    "verified_billowing",
]
SIGNS: tuple[Sign, ...] = get_args(Sign)
Hazard = Literal["fire", "smoke"]
HAZARDS: tuple[Hazard, ...] = get_args(Hazard)
Probability = Annotated[float, Field(gt=0, lt=1)]


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def sigmoid(value: float) -> float:
    return 1 / (1 + math.exp(-value))


class Rule(Settings):
    """A track is confirmed once sigmoid(bias + weights · mean signs) reaches `threshold`."""

    weights: dict[Sign, float]
    bias: float
    threshold: Probability

    @model_validator(mode="after")
    def _needs_a_sign(self) -> Self:
        if logit(self.threshold) <= self.bias:
            raise ValueError(f"a threshold of {sigmoid(self.bias):.3f} or less would confirm every box")
        return self


class Rules(Settings):
    """One rule for flames and one for smoke."""

    fire: Rule
    smoke: Rule

    def __getitem__(self, hazard: Hazard) -> Rule:
        return self.fire if hazard == "fire" else self.smoke


class Confirmation(Settings):
    """`unverified` serves a bundle with no verifier, and any track while the verifier is late or broken."""

    verified: Rules
    unverified: Rules
    fitted_on: str
