"""What a count of rare events says about their rate."""

import math
from bisect import bisect_left

_STEP = 1e-4
_RISK = 0.05


def poisson_upper_bound(events: int) -> float:
    """The one-sided 95% bound on the expected count. An edge install has no SciPy to give it."""

    def chance_of_so_few(mean: float) -> float:
        return sum(
            math.exp(count * math.log(mean) - mean - math.lgamma(count + 1)) for count in range(events + 1)
        )

    steps = range(round((2 * events + 4) / _STEP))
    return _STEP * bisect_left(steps, True, lo=1, key=lambda step: chance_of_so_few(step * _STEP) <= _RISK)
