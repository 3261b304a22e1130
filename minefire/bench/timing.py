"""Times one call, the same way on both sides."""

import statistics
import time
from collections.abc import Callable

ROUND_SECONDS = 0.5
_LEAST_CALLS = 3


def median_ms(work: Callable[[], object]) -> float:
    work()  # The other side has just had the caches.
    times: list[float] = []
    while sum(times) < ROUND_SECONDS or len(times) < _LEAST_CALLS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)
