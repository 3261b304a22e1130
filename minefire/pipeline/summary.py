"""The result of a run, for the person or the flow that started it."""

import json
import os
import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

from tabulate import tabulate

from minefire.core.files import write_atomically
from minefire.core.settings import Settings
from minefire.data.dataset import Dataset
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import (
    COMPARISON,
    DATASET_FILE,
    METRICS,
    REPORTS,
    STUDIES,
    SUMMARY,
    VALIDATION,
)

if TYPE_CHECKING:
    from minefire.registry.store import Version

_COLUMNS = {
    "val\nmAP50": ("val", "map50"),
    "test\nmAP50": ("test", "map50"),
    "test\nmAP50-95": ("test", "map50_95"),
    "test\nprecision": ("test", "precision"),
    "test\nrecall": ("test", "recall"),
    "test\nfalse alarms": ("test", "false_alarm_rate"),
}


class RunSummary(Settings):
    """What the publish stage did."""

    promoted: int | None  # The version that this run made champion
    summary: str
    experiment_id: str
    runs: dict[str, str]

    def save_and_print(self) -> None:
        write_atomically(SUMMARY, self.model_dump_json())
        print(self.summary)

    @classmethod
    def load(cls) -> Self:
        return cls.model_validate_json(SUMMARY.read_bytes())


def summarise(
    params: Params, versions: Mapping[str, "Version"], champion: "Version | None", is_new: bool
) -> str:
    rows, on_clips = [], []
    for model, version in versions.items():
        metrics = json.loads((METRICS / f"{model}.json").read_bytes())
        values = [metrics.get(split, {}).get(name) for split, name in _COLUMNS.values()]
        shown = ["-" if value is None else f"{value:.3f}" for value in values]
        rows.append([model, str(version.number), *shown, f"{metrics['speed']['latency_ms']:.1f}"])
        if alarms := _describe_alarms(metrics.get("val_clips", {})):
            on_clips.append(f"{model} on val clips: {alarms}.")
    verdicts = [
        f"{model}: {version.verdict}. {version.tags.get('reasons', '')}"
        for model, version in versions.items()
    ]

    uri = f"models:/{params.registry.name}@champion"
    if champion is None:
        outcome = "There is no champion yet."
    else:
        holder = f"version {champion.number} ({champion.tags.get('model')})"
        outcome = f"{uri} is {'now' if is_new else 'still'} {holder}."
    reports = {
        "Comparison": COMPARISON,
        "Each model": REPORTS / "MODEL",
        "Data": VALIDATION,
        **{study.capitalize() + " study": STUDIES / study for study in params.run_studies},
    }
    caveat = " on generated scenes, which say nothing about real cameras" if params.generates_scenes else ""
    parts = [
        f"Scores{caveat}:",
        tabulate(rows, ["model", "version", *_COLUMNS, "ms"], disable_numparse=True),
        "\n".join(on_clips) or "There are no val clips, so no alarm was scored.",
        "\n".join(verdicts),
        outcome,
        "\n".join(f"{name}: {folder / 'report.html'}" for name, folder in reports.items()),
        "\n  ".join(["Next:", *_next_commands(params, versions, uri if champion else None)]),
    ]
    return "\n" + "\n\n".join(parts)


def _describe_alarms(metrics: Mapping[str, float]) -> str:
    parts = []
    if fires := metrics.get("fire_clips"):
        parts.append(f"alarms on {fires - metrics['missed_fires']} of {fires} fires")
    if metrics.get("calm_hours"):
        parts.append(
            f"false alarms: {metrics['false_alarms']} in {metrics['calm_hours']:.3g} h, "
            f"so at most {metrics['false_alarms_per_hour_bound']:,.1f} a camera-hour (95%)"
        )
    return "; ".join(parts)


def _next_commands(params: Params, versions: Mapping[str, "Version"], uri: str | None) -> list[str]:
    commands = ["minefire registry list"]
    if any(version.verdict == "awaiting approval" for version in versions.values()):
        commands.append("minefire registry promote")
    if uri:
        image = next(sample.path for sample in Dataset.load(DATASET_FILE).split("val") if len(sample.boxes))
        commands += [
            f"minefire predict {uri} {shlex.quote(os.path.relpath(image))} --save outputs/predictions",
            f"minefire fetch {uri} --out outputs/champion",
        ]
    if params.generates_scenes:
        commands.append("minefire init ../site --data YOUR_LABELLED_IMAGES")
    return commands
