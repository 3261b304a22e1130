"""The charts that set a table's rows side by side."""

from collections.abc import Mapping

import numpy as np

from minefire.evaluation.charts import COLOURS, as_png, panels, styled
from minefire.studies.results import RowResult

_BARS = {"map50": "mAP50", "precision": "Precision", "recall": "Recall", "false_alarm_rate": "False alarms"}


@styled()
def bar_chart(rows: Mapping[str, RowResult]) -> bytes:
    figure, all_axes = panels(len(_BARS), 0.7 + 0.3 * len(rows))
    places = range(len(rows))
    for axes, (name, title) in zip(all_axes, _BARS.items(), strict=True):
        values = [100 * result.scores.get(name, np.nan) for result in rows.values()]
        axes.bar_label(axes.barh(places, values, color=COLOURS), fmt="%.1f", padding=2)
        axes.set(title=f"{title}, %", ylim=(len(rows) - 0.4, -0.6), xticks=[])
        axes.set_xlim(0, 1.25 * np.nanmax([*values, 1]))
        axes.set_yticks(places, list(rows) if axes is all_axes[0] else [""] * len(rows))
        axes.spines["bottom"].set_visible(False)
        axes.grid(False)
    return as_png(figure)


@styled()
def latency_chart(rows: Mapping[str, RowResult]) -> bytes:
    figure, (axes,) = panels(1)
    figure.set_figwidth(10)
    for label, result in rows.items():
        if result.as_scored:
            accuracy = 100 * result.scores.get("map50", np.nan)
            axes.plot(result.as_scored.metrics["latency_ms"], accuracy, "o", markersize=8, label=label)
    axes.set(xlabel="Milliseconds for a 720p frame, at the size that was scored", ylabel="mAP50, %")
    # From zero, so that a gap which is noise also looks small.
    axes.set(xlim=(0, 1.1 * axes.get_xlim()[1]), ylim=(0, 1.1 * axes.get_ylim()[1]))
    axes.legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return as_png(figure)
