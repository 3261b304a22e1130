"""Fits one rule of the confirmation: a logistic regression, cross-validated by scene."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from minefire.alarms.tracks import WINDOW_SECONDS
from minefire.calibration.traces import Trace
from minefire.core.confirmation import SIGNS, Hazard, Rule, Sign

FOLDS = 5
_INVERSE_PENALTY = 30
_ROUNDS = 3
_HARDEST_FRAMES = 25  # Of a calm clip. Only its worst moments can raise an alarm.
# Many fires show no smoke, and the detector misses some generated plumes.
_TRIMMED_SHARE: dict[Hazard, float] = {"fire": 0, "smoke": 0.4}
_AGAINST: tuple[Sign, ...] = ("lamp_shape",)


def logits(rule: Rule, table: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(table[:, 1:] @ [rule.weights.get(sign, 0) for sign in SIGNS] + rule.bias)


def fit_rule(traces: Sequence[Trace], hazard: Hazard, signs: Sequence[Sign]) -> Rule:
    """Its threshold is still to be chosen.

    A clip says that something burns, but not in which track. So each round learns from the track that the
    round before ranked first in each frame: multiple-instance learning.
    """
    rule = Rule(weights={sign: -1 if sign in _AGAINST else 1 for sign in signs}, bias=-1, threshold=0.5)
    scenes = Counter((trace.kind, trace.is_generated, trace.scene) for trace in traces)
    for _ in range(_ROUNDS):
        rows, labels, weights = [], [], []
        for trace in _trimmed(traces, hazard, rule):
            best = _examples(trace, hazard, rule)
            # Clips of one scene are alike, and together count for less than as many scenes.
            weight = _weight(trace, hazard) / scenes[trace.kind, trace.is_generated, trace.scene] ** 0.5
            rows.append(best)
            labels += [trace.kind != "calm"] * len(best)
            weights += [weight / max(len(best), _HARDEST_FRAMES)] * len(best)
        rule = _monotonic_regression(np.vstack(rows), labels, weights, signs)
    return rule


def out_of_fold_rules(traces: Sequence[Trace], hazard: Hazard, signs: Sequence[Sign]) -> Mapping[Trace, Rule]:
    """For each trace, a rule that was fitted without its scene."""
    rules: dict[Trace, Rule] = {}
    for fitted, held_out in GroupKFold(FOLDS).split(traces, groups=[trace.scene for trace in traces]):
        rule = fit_rule([traces[index] for index in fitted], hazard, signs)
        rules |= {traces[index]: rule for index in held_out}
    return rules


def _trimmed(traces: Sequence[Trace], hazard: Hazard, rule: Rule) -> list[Trace]:
    """Without the clips whose label the signs cannot explain, since those would decide the weights.

    They are fires that no track shows, and calm clips, such as of a cloud, that outscore most fires.
    """
    peaks = {trace: logits(rule, trace.tables[hazard]).max(initial=rule.bias) for trace in traces}
    burning = [peaks[trace] for trace in traces if trace.kind != "calm" and _weight(trace, hazard)]
    faint, typical = np.quantile(burning, (_TRIMMED_SHARE[hazard], 0.75))
    return [
        each for each in traces if (peaks[each] <= typical if each.kind == "calm" else peaks[each] >= faint)
    ]


def _weight(trace: Trace, hazard: Hazard) -> float:
    if trace.kind == "calm":
        return 1
    if trace.kind != hazard:  # A fire mostly smokes too, but smoke shows no flame.
        return 0.5 if hazard == "smoke" and not trace.is_generated else 0
    return 0.5 if trace.is_generated else 1


def _examples(trace: Trace, hazard: Hazard, rule: Rule) -> NDArray[np.float64]:
    """The first track of each frame: a calm clip's hardest, or a fire's once it has filled the window."""
    table = trace.tables[hazard]
    table = table[np.argsort(-logits(rule, table), kind="stable")]
    table = table[np.sort(np.unique(table[:, 0], return_index=True)[1])]
    if trace.kind == "calm":
        return table[:_HARDEST_FRAMES]
    return table[table[:, 0] >= trace.onset_s + 0.75 * WINDOW_SECONDS[hazard]]


def _monotonic_regression(
    table: NDArray[np.float64], labels: Sequence[bool], weights: Sequence[float], signs: Sequence[Sign]
) -> Rule:
    """Leaves out a sign whose weight is the wrong way round: more flicker must never mean less fire."""
    while True:
        columns = table[:, [1 + SIGNS.index(sign) for sign in signs]]
        model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=500).fit(columns, labels, weights)
        fitted = dict(zip(signs, model.coef_[0].round(2).tolist(), strict=True))
        right = [sign for sign in signs if (fitted[sign] < 0) == (sign in _AGAINST)]
        if len(right) in (0, len(signs)):
            return Rule(weights=fitted, bias=round(model.intercept_[0], 2), threshold=0.999)
        signs = right
