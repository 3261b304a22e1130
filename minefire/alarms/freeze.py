"""Tells a stuck picture from a still scene, also when a recorder encodes it again under a running clock.

A still scene has sensor noise, so each key frame renews the picture with values that were never seen before.
A stuck picture is either never renewed, or renewed with the very values that it had earlier.
"""

from collections import deque

import cv2
import numpy as np

from minefire.alarms.history import Grey

# An encoder may repeat a still scene exactly, but only until its next key frame.
FROZEN_SECONDS = 30.0

_SIZE, _GRID = (320, 180), (32, 18)
_MIDDLE = slice(3, -3)  # The rows of tiles in which a camera prints no clock
_MOTION_LEVELS = 4  # Compression alone moves no tile's mean this far.
_CLOCK_LEVELS = 20
_RENEWED_SHARE = 0.2  # Of the tiles. A clock's changes spread to fewer, through the encoder's prediction.
_NEW_SHARE = 0.05  # Of the changed tiles. With fewer new ones than this, a renewal is a repeat.
_LIVE_SHARE = 0.9  # Of the tiles. A renewal with this many new ones ends a freeze, as motion does.
_RENEWALS_KEPT = 60
_REPEATS, _REPEAT_SECONDS = 3, 120.0  # This many repeats within this time
_WEIGHTS = np.random.default_rng(0).random(_SIZE[::-1], np.float32)


class FreezeDetector:
    """Says whether the picture has been stuck for `FROZEN_SECONDS`."""

    def __init__(self) -> None:
        self._is_frozen = self._clock_seen = False
        self._seconds = self._moved_at = self._renewed_at = 0.0
        self._levels: Grey | None = None  # Each tile's mean when something last moved
        self._still: Grey = np.empty(0)  # The picture then
        self._renewals: deque[Grey] = deque(maxlen=_RENEWALS_KEPT)  # Each tile's checksum
        self._repeated_at: deque[float] = deque(maxlen=_REPEATS)

    def update(self, step: float, grey: Grey) -> bool:
        """`step` is the time since the last frame."""
        self._seconds += step
        sample = cv2.resize(grey, _SIZE, interpolation=cv2.INTER_NEAREST).astype(np.float32)
        levels, checksums = _tiles(sample)[_MIDDLE], _tiles(sample * _WEIGHTS)
        if self._levels is None or np.abs(levels - self._levels).max() > _MOTION_LEVELS:
            self._levels, self._moved_at, self._is_frozen = levels, self._seconds, False
            self._still, self._clock_seen = sample, False
            self._repeated_at.clear()
            self._renewals.clear()
            self._renew(checksums)
        if self._has_clock(sample):
            self._look_for_repeat(levels, checksums)
        elif (checksums != self._renewals[-1]).any():  # Also a still recording that plays in a loop
            self._is_frozen = False
            self._renew(checksums)
        repeats = sum(self._seconds - at < _REPEAT_SECONDS for at in self._repeated_at)
        live_at = self._moved_at if repeats == _REPEATS else self._renewed_at
        self._is_frozen |= self._seconds - live_at >= FROZEN_SECONDS
        return self._is_frozen

    def _has_clock(self, sample: Grey) -> bool:
        """Whether the top or bottom has changed far more than noise has changed the middle."""
        change = np.abs(sample - self._still).reshape(_GRID[1], -1).max(1)
        self._clock_seen |= bool(change.max() > 2 * change[_MIDDLE].max() + _CLOCK_LEVELS)
        return self._clock_seen

    def _look_for_repeat(self, levels: Grey, checksums: Grey) -> None:
        changed = np.count_nonzero(checksums[_MIDDLE] != self._renewals[-1][_MIDDLE])
        lit = np.count_nonzero((levels > 8) & (levels < 247))  # Black and white are clipped: no noise
        if changed <= _RENEWED_SHARE * lit:
            return
        differs = np.array(self._renewals) != checksums
        new = differs.all(0)[_MIDDLE].sum()
        if self._is_frozen and new >= _LIVE_SHARE * lit:
            self._is_frozen = False
            self._repeated_at.clear()
        if new < _NEW_SHARE * changed and differs.any((1, 2)).all():  # In a loop the clock repeats too.
            self._repeated_at.append(self._seconds)
        self._renew(checksums)

    def _renew(self, checksums: Grey) -> None:
        self._renewals.append(checksums)
        self._renewed_at = self._seconds


def _tiles(values: Grey) -> Grey:
    return cv2.resize(values, _GRID, interpolation=cv2.INTER_AREA)
