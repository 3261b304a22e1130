"""How far a data set has moved from the last version that passed."""

from pathlib import Path

import numpy as np

from minefire.data.documents import load_document, save_document
from minefire.validation.tables import Tables

ACCEPTED_NAME = "accepted.json"

Profile = dict[str, dict[str, int]]  # For each property, how many images or boxes fall in each bin

_BRIGHTNESS_STEPS = (0.1, 0.2, 0.3, 0.45, 0.6)
_SIZE_STEPS = (0.03, 0.06, 0.12, 0.25, 0.5)


def profile(tables: Tables) -> Profile:
    bins = {
        "brightness": np.digitize(tables.images.brightness, _BRIGHTNESS_STEPS),
        "box size": np.digitize(tables.boxes["size"], _SIZE_STEPS),
        "class mix": tables.images.content.to_numpy(str),
    }
    return {
        name: {str(key): int(n) for key, n in zip(*np.unique(values, return_counts=True), strict=True)}
        for name, values in bins.items()
    }


def measure_drift(current: Profile, state: Path | None) -> dict[str, float]:
    """For each property, the share that would have to change bins to restore the accepted version."""
    if state is None or not (state / ACCEPTED_NAME).exists():
        return {}
    accepted: Profile = load_document(state / ACCEPTED_NAME)["profile"]
    drift = {name: _total_variation(accepted[name], current[name]) for name in current}
    before, now = (sum(version["brightness"].values()) for version in (accepted, current))
    return drift | {"lost images": max(1 - now / before, 0)}


def _total_variation(first: dict[str, int], second: dict[str, int]) -> float:
    totals = [max(sum(counts.values()), 1) for counts in (first, second)]
    return (
        sum(abs(first.get(key, 0) / totals[0] - second.get(key, 0) / totals[1]) for key in first | second) / 2
    )


def accept(current: Profile, state: Path) -> None:
    save_document(state / ACCEPTED_NAME, {"profile": current})
