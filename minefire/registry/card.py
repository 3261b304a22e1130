"""The model card: Markdown that MLflow shows on a version's page."""

from collections.abc import Sequence
from datetime import UTC, datetime

from minefire.registry.aliases import MAX_CARD_LENGTH, escape_markdown
from minefire.registry.assessment import Assessment
from minefire.registry.store import Version

_LIMITS = (
    "It supplements certified fire detection and does not replace it. The figures hold only for cameras "
    "and scenes like those of its data. Thresholds were chosen on val, so val's figures flatter it: "
    "the run's report has those of test."
)
_LABELS = {
    "map50": "mAP50",
    "map50_95": "mAP50-95",
    "precision": "Precision",
    "false_alarm_rate": "Empty images with a detection",
    "latency_ms": "Milliseconds a frame",
    "fire_clips": "Fire and smoke clips",
    "missed_fires": "Of those, missed",
    "seconds_to_alarm": "Seconds to alarm",
    "calm_hours": "Hours of calm clips",
    "false_alarms": "False alarms in them",
    "false_alarms_per_hour_bound": "False alarms a camera-hour, at most (95%)",
}


def model_card(
    version: Version,
    verdict: str,
    reasons: Sequence[str],
    new: Assessment,
    champion: Assessment | None,
    with_clips: bool,
) -> str:
    manifest = new.detector.manifest
    columns = {"This version": new} | ({"The champion then": champion} if champion else {})
    # Beside the champion, means are over the classes that both have.
    shared = [name for name in new.classes if not champion or name in champion.classes]
    metrics = [
        side.metrics | side.metrics_on(shared) | (side.clips.as_dict() if with_clips else {})
        for side in columns.values()
    ]
    labels = _LABELS | {f"recall_{name}": f"Recall of {escape_markdown(name)}" for name in new.classes}
    thresholds = ", ".join(
        f"{escape_markdown(name)} at {least:.2f}" for name, least in manifest.thresholds.items()
    )
    sources = ", ".join(sorted({escape_markdown(sample.source) for sample in new.val}))
    lines = [
        f"## {escape_markdown(manifest.model)}",
        f"Detects {thresholds}, at {manifest.preprocessing.size} px, in {', '.join(manifest.precisions)}, "
        f"{'with' if manifest.verifier else 'without'} a verifier.",
        _LIMITS,
        f"### At the gate on {datetime.now(UTC):%Y-%m-%d}: {verdict}",
        *(f"- {escape_markdown(reason)}" for reason in reasons),
        "",
        f"Scored with {new.detector.engine} on {len(new.val):,} val images from {sources}.",
        "",
        f"| | {' | '.join(columns)} |",
        "|---" * (len(columns) + 1) + "|",
        *(
            f"| {label} | {' | '.join(_cell(side.get(key)) for side in metrics)} |"
            for key, label in labels.items()
            if any(key in side for side in metrics)
        ),
        "",
        "### Lineage",
        f"- Data: `{manifest.lineage.data_hash}`",
        f"- Code: `{manifest.lineage.code_version}`",
        f"- Started from: {escape_markdown(str(manifest.lineage.parameters.get('weights', 'unknown')))}",
        f"- Bundle: `{version.bundle_hash}`",
        f"- To get its data and settings back: `minefire registry restore {version.number} --out DIR`",
    ]
    return "\n".join(lines)[:MAX_CARD_LENGTH]


def _cell(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.3f}"
