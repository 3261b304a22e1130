"""Chooses a rule's threshold from its scores on clips that it was not fitted on."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from minefire.calibration.fit import logits
from minefire.calibration.traces import Trace
from minefire.core.confirmation import Hazard, Rule, logit, sigmoid
from minefire.evaluation.clips import DEADLINE_SECONDS

_EPISODE_SECONDS = 30  # Calm footage is cut into stretches of this length, each of which may alarm once.
# The next camera's worst moment will be somewhat worse than these cameras'. In log-odds.
_MARGIN = 1.0
# A cloud can look more like smoke than smoke does. No false-alarm rate is bought with more misses than this.
MOST_LOST_SHARE = 0.25
_RULE_OF_THREE = 3  # No event in N hours bounds a rate at 3 / N, with 95% confidence.


class OperatingPoint(NamedTuple):
    """A threshold, and what it gives on the held-out clips."""

    threshold: float
    false_alarms: int
    calm_hours: float
    caught: int
    clips: int


def choose_operating_point(
    held_out: Mapping[Trace, Rule], hazard: Hazard, start: float, false_alarms_per_hour: float
) -> OperatingPoint:
    """The lowest threshold that gives the rate, if it costs few fires.

    It goes below the probability `start` only where there are enough calm hours to show that rate.
    """
    calm, burning, hours = [], [], 0.0
    for trace, rule in held_out.items():
        seconds, scores = trace.tables[hazard][:, 0], logits(rule, trace.tables[hazard])
        if trace.kind == hazard:
            burning.append(scores[seconds <= trace.onset_s + DEADLINE_SECONDS[hazard]].max(initial=-np.inf))
        elif trace.kind == "calm" and not trace.is_generated:
            episodes = seconds // _EPISODE_SECONDS
            calm += [scores[episodes == episode].max() for episode in np.unique(episodes)]
            hours += trace.seconds / 3600
    peaks, fires, lowest = np.sort(calm)[::-1], np.array(burning), logit(start)
    caught = fires[fires >= lowest]
    highest = np.quantile(caught, MOST_LOST_SHARE) if len(caught) else lowest
    if hours * false_alarms_per_hour >= _RULE_OF_THREE:
        lowest = min(lowest, 0)

    # What could be silenced only by losing fires is left to alarm.
    allowed = max(int(hours * false_alarms_per_hour), int((peaks >= highest).sum()))
    level = lowest
    if allowed < len(peaks):
        worst = peaks[allowed]
        level = max(min(worst + _MARGIN, (worst + highest) / 2), lowest)
    return OperatingPoint(
        round(sigmoid(level), 3), int((peaks >= level).sum()), hours, int((fires >= level).sum()), len(fires)
    )
