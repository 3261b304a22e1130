"""Scores as text for a terminal."""

from collections.abc import Sequence

from tabulate import tabulate

from minefire.evaluation.images import Evaluation


def text_table(headings: Sequence[str], rows: Sequence[Sequence[str | float | None]]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    align = ["left"] + ["right"] * (len(headings) - 1)
    return tabulate(cells, headings, "plain", disable_numparse=True, colalign=align)


def _cell(value: str | float | None) -> str:
    return value if isinstance(value, str) else "n/a" if value is None else f"{value:.3f}"


def summarise(evaluation: Evaluation) -> str:
    metrics = evaluation.scores.metrics
    rates = ("precision", "recall", "false_alarm_rate")
    rows: list[list[str | float | None]] = [
        ["all", metrics["map50"], metrics["map50_95"], *(metrics[rate] for rate in rates), ""]
    ]
    for name, shipped in evaluation.scores.thresholds.items():
        rows.append(
            [name, metrics[f"ap50_{name}"], "", *(metrics[f"{rate}_{name}"] for rate in rates), shipped]
        )
    table = text_table(
        ["Class", "mAP50", "mAP50-95", "Precision", "Recall", "False alarms", "Threshold"], rows
    )
    lines = [table, "Precision and recall count boxes. False alarms count images."]
    empty = sum(sample.is_negative for sample in evaluation.samples)
    if (caught := metrics["image_recall"]) is not None:
        lines.append(f"Of the images with a labelled box, {caught:.0%} have a detection.")
    if (alarms := metrics["false_alarm_rate"]) is not None:
        lines.append(f"Of the {empty} empty images, {alarms:.0%} have a detection.")
    else:
        lines.append("No image is known to be free of every class, so there is no overall false-alarm rate.")
    if (at_90 := metrics["false_alarms_at_90_recall"]) is not None and metrics["threshold_at_90_recall"]:
        threshold = metrics["threshold_at_90_recall"]
        lines.append(f"A threshold of {threshold:.3f} would catch 90%, and {at_90:.0%} of the empty ones.")
    return "\n".join(lines)
