"""One measured row, its target, and the table of them."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from tabulate import tabulate


@dataclass(frozen=True)
class Row:
    """One measurement of both sides, and its target."""

    name: str
    unit: str
    better: Literal["higher", "lower"]
    ours: Sequence[float]  # One value for each round; none if it could not be measured
    peer: Sequence[float] = ()
    target: float | None = None  # For our median
    target_ratio: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float | None:
        """How many times better our median is than the peer's."""
        if not self.ours or not self.peer:
            return None
        ours, peer = statistics.median(self.ours), statistics.median(self.peer)
        above, below = (ours, peer) if self.better == "higher" else (peer, ours)
        return above / below if below else None

    @property
    def is_met(self) -> bool | None:
        if self.target_ratio is not None:
            return self.ratio is not None and self.ratio >= self.target_ratio
        if self.target is None:
            return None
        if not self.ours:
            return False
        ours = statistics.median(self.ours)
        return ours >= self.target if self.better == "higher" else ours <= self.target

    def as_json(self) -> dict[str, Any]:
        values = {"ours": _summary(self.ours), "peer": _summary(self.peer)}
        return vars(self) | values | {"ratio": self.ratio, "met": self.is_met}


def _summary(rounds: Sequence[float]) -> dict[str, float] | None:
    if not rounds:
        return None
    least, median, most = np.quantile(rounds, (0, 0.5, 1)).tolist()
    return {"median": median, "least": least, "most": most, "rounds": len(rounds)}


def _cell(rounds: Sequence[float]) -> str:
    if not (values := _summary(rounds)):
        return "-"
    spread = " ({least:.3g}–{most:.3g})" if len(rounds) > 1 else ""
    return ("{median:.3g}" + spread).format(**values)


def _target(row: Row) -> str:
    if row.target_ratio is not None:
        return f"≥ {row.target_ratio:g}×"
    return "" if row.target is None else f"{'≥' if row.better == 'higher' else '≤'} {row.target:g}"


def format_rows(rows: Sequence[Row]) -> str:
    cells = [
        [
            f"{row.name}, {row.unit}" if row.unit else row.name,
            _cell(row.ours),
            _cell(row.peer),
            f"{row.ratio:.1f}×" if row.ratio else "-",
            _target(row),
            {True: "met", False: "missed", None: ""}[row.is_met],
        ]
        for row in rows
    ]
    heads = ["median (least–most)", "minefire", "Ultralytics", "ratio", "target", ""]
    notes = [f"{row.name}: {row.note}" for row in rows if row.note]
    return "\n".join([tabulate(cells, heads, disable_numparse=True), "", *notes])
