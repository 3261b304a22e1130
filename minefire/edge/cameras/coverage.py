"""The one rule for whether a camera could alarm in time: enough fresh frames were analysed lately.

Each such frame covers the second after it, which is the most that one frame counts for in an alarm. Time that
is not covered adds to a deficit, and covered time takes half as much off. So the limit is reached after 8 s
without a frame, and sooner or later whenever less than two thirds of the time is covered.
"""

import threading

SILENCE_SECONDS = 8
_FRAME_SECONDS = 1.0
_LIMIT = SILENCE_SECONDS - _FRAME_SECONDS
_RECOVERY_RATE = 0.5
_RECOVERY_SECONDS = 4.0  # Of steady frames, about what confirms a fire. A shorter burst ends no fault.


class Coverage:
    """Times are seconds on any one clock. Safe to call from any thread."""

    def __init__(self, now: float) -> None:
        self._lock = threading.Lock()
        self._frame_at, self._deficit, self._has_failed = now, 0.0, False

    def add_frame(self, now: float) -> None:
        with self._lock:
            self._deficit, self._frame_at = self._deficit_at(now), now
            recovered = self._deficit <= _LIMIT - _RECOVERY_RATE * _RECOVERY_SECONDS
            self._has_failed = self._deficit == _LIMIT or (self._has_failed and not recovered)

    def is_at_limit(self, now: float) -> bool:
        with self._lock:
            return self._deficit_at(now) == _LIMIT

    def is_enough(self, now: float) -> bool:
        """False from the limit until the camera has recovered."""
        return not (self.is_at_limit(now) or self._has_failed)

    def _deficit_at(self, now: float) -> float:
        covered = min(max(now - self._frame_at, 1e-9), _FRAME_SECONDS)
        uncovered = max(now - self._frame_at - _FRAME_SECONDS, 0)
        return min(max(self._deficit - _RECOVERY_RATE * covered, 0) + uncovered, _LIMIT)
