"""Tells when a camera's turns take so long that it should spend less on close looks."""

_LONGEST_TURN = 0.35  # Of the time between frames. A longer one has mostly waited for a core.
_CALM_TURNS = 5  # This many quick turns in a row end the hurry.
_MEAN_SECONDS = 30.0
_USUAL_SHARES = (0.7, 0.3)  # To become usual and to stay so, so that the warning does not flap


class Hurry:
    """`is_on` for the next turn. `is_usual` if it has been on for most of the last half minute or so."""

    def __init__(self) -> None:
        self.is_on = self.is_usual = False
        self._quick_turns, self._share = _CALM_TURNS, 0.0

    def add_turn(self, seconds: float, period: float) -> None:
        self._quick_turns = 0 if seconds > _LONGEST_TURN * period else self._quick_turns + 1
        self.is_on = self._quick_turns < _CALM_TURNS
        self._share += period / _MEAN_SECONDS * (self.is_on - self._share)
        self.is_usual = self._share > _USUAL_SHARES[self.is_usual]
