"""How often training draws each image."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from minefire.data.dataset import Sample

# Drawn like any other scene, one false alarm is lost among thousands, and the next model repeats it.
FALSE_ALARM_SCENE_SHARE = 0.05
FALSE_ALARMS_SHARE = 0.2  # The most for all of them together


def draw_shares(samples: Sequence[Sample], scene_balance: float) -> NDArray[np.float64]:
    """Each image's share of the draws. False alarms get more than their number would give them."""
    scene_sizes = Counter(sample.scene for sample in samples)
    shares = np.array([scene_sizes[sample.scene] ** -scene_balance for sample in samples], np.float64)
    shares /= shares.sum()

    fooled = np.array([sample.false_alarm for sample in samples])
    events = Counter(sample.scene for sample in samples if sample.false_alarm)
    wanted = min(len(events) * FALSE_ALARM_SCENE_SHARE, FALSE_ALARMS_SHARE)
    if wanted > shares[fooled].sum():
        shares[~fooled] *= (1 - wanted) / shares[~fooled].sum()
        shares[fooled] = [wanted / len(events) / events[each.scene] for each in samples if each.false_alarm]
    return shares
