"""Charts as PNG bytes, all in one style."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from minefire.metrics.average_precision import RECALL_STEPS
from minefire.metrics.scoring import Scores

History = Sequence[Mapping[str, float]]

COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8c6d31", "#999999")
_STYLE: dict[Any, Any] = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.prop_cycle": cycler(linestyle=["-", "--"]) * cycler(color=COLOURS),
    "axes.titlesize": 10,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "text.parse_math": False,  # Class names are users' text.
}


def styled() -> Any:
    """Decorates a function that draws a chart."""
    return matplotlib.rc_context(_STYLE)


def panels(columns: int, height: float = 3.2) -> tuple[Figure, list[Axes]]:
    figure = Figure((min(5 * columns, 10), height))
    return figure, list(figure.subplots(1, columns, squeeze=False)[0])


def as_png(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=150)
    return png.getvalue()


@styled()
def loss_chart(history: History) -> bytes:
    figure, (losses, accuracy) = panels(2)
    for term in (name for name in history[0] if name.startswith("loss")):
        _plot_epochs(losses, history, term, label=term.removeprefix("loss_") if term != "loss" else "total")
    losses.set(title="Training loss", xlabel="Epoch", ylim=(0, None))
    losses.legend()
    _plot_epochs(accuracy, history, "val_map50")
    accuracy.set(title="mAP50 on val", xlabel="Epoch", ylim=(0, 1), xlim=losses.get_xlim())
    return as_png(figure)


def _plot_epochs(axes: Axes, history: History, name: str, label: str | None = None) -> None:
    rows = [row for row in history if name in row]
    axes.plot([row["epoch"] for row in rows], [row[name] for row in rows], marker=".", label=label)
    axes.locator_params("x", integer=True)


@styled()
def precision_recall_chart(scores: Mapping[str, Scores]) -> bytes:
    """A panel for each class with a curve for each name. A dot marks the threshold."""
    classes = list(next(iter(scores.values())).curves)
    figure, all_axes = panels(len(classes), 3.6)
    for class_name, axes in zip(classes, all_axes, strict=True):
        for name, scored in scores.items():
            (line,) = axes.plot(RECALL_STEPS, scored.curves[class_name], label=name, linewidth=1.4)
            point = np.array(
                [scored.metrics[f"{kind}_{class_name}"] for kind in ("recall", "precision")], float
            )
            axes.plot(*point, "o", color=line.get_color(), markersize=5)
        axes.set(title=class_name, xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    all_axes[-1].legend(fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return as_png(figure)
