"""The rules of promotion. Each returns sentences for a person, and none touches the registry."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from minefire.evaluation.clips import ClipScores
from minefire.metrics.bootstrap import Interval
from minefire.registry.settings import GateSettings


class Comparison(NamedTuple):
    """A challenger against the champion. It wins with at least one gain and no loss."""

    gains: list[str]
    losses: list[str]


def missed_floors(metrics: Mapping[str, float], classes: Iterable[str], settings: GateSettings) -> list[str]:
    """A metric that `val` cannot give, such as false alarms without empty images, is not held against it."""
    floors = [("map50", "mAP50", "min_map50")]
    floors += [(f"recall_{name}", f"Recall of {name}", "min_recall") for name in classes]
    missed = [
        f"{label} is {metrics[key]:.3f} on val, under gate.{setting} ({getattr(settings, setting):g})."
        for key, label, setting in floors
        if key in metrics and metrics[key] < getattr(settings, setting)
    ]
    if "map50" not in metrics:
        missed.append("val has no boxes to score it on.")
    if (rate := metrics.get("false_alarm_rate", 0)) > settings.max_false_alarm_rate:
        missed.append(
            f"It fires on {rate:.3f} of val's empty images, over gate.max_false_alarm_rate "
            f"({settings.max_false_alarm_rate:g})."
        )
    if (latency := metrics["latency_ms"]) > settings.max_latency_ms:
        missed.append(
            f"It takes {latency:.1f} ms a frame, over gate.max_latency_ms ({settings.max_latency_ms:g})."
        )
    return missed


def compare_on_images(changes: Mapping[str, Interval], classes: Iterable[str]) -> Comparison:
    """`changes` is challenger minus champion. A loss counts only if its interval leaves out zero."""
    gains, losses = [], []
    higher_is_better = {"map50": "mAP50"}
    for name in classes:
        higher_is_better |= {f"ap50_{name}": f"AP50 of {name}", f"recall_{name}": f"Recall of {name}"}
    for key, label in higher_is_better.items():
        if key in changes and changes[key].high < 0:
            losses.append(f"{label} is worse: {describe(changes[key])}.")
    if (map50 := changes.get("map50")) and map50.difference > 0:
        gains.append(f"mAP50 is higher: {describe(map50)}.")
    if alarms := changes.get("false_alarm_rate"):
        if alarms.low > 0:
            losses.append(f"It fires on more empty images: {describe(alarms)}.")
        elif alarms.high < 0:
            gains.append(f"It fires on fewer empty images: {describe(alarms)}.")
    return Comparison(gains, losses)


def compare_on_clips(new: ClipScores, old: ClipScores, settings: GateSettings) -> Comparison:
    """No allowance is made for noise: a node that saw the same pictures would do just this."""
    gains, losses = [], []
    for ours, theirs in zip(new.fire, old.fire, strict=True):
        if theirs.seconds_to_alarm is None:
            if ours.seconds_to_alarm is not None:
                gains.append(f"It alarms on {ours.clip.path.name}, which the champion misses.")
        elif ours.seconds_to_alarm is None:
            losses.append(f"It misses the fire in {ours.clip.path.name}, which the champion alarms on.")
        elif (delay := ours.seconds_to_alarm - theirs.seconds_to_alarm) > settings.max_alarm_delay_s:
            losses.append(f"It alarms {delay:.1f} s later on {ours.clip.path.name}.")
    if new.false_alarms != old.false_alarms:
        more = new.false_alarms > old.false_alarms
        (losses if more else gains).append(
            f"It raises {'more' if more else 'fewer'} false alarms on the calm clips: "
            f"{new.false_alarms} against {old.false_alarms} in {new.calm_hours:.3g} h."
        )
    return Comparison(gains, losses)


def describe(change: Interval) -> str:
    noise = ", within noise" if change.is_noise else ""
    return f"{change.difference:+.3f} (95%: {change.low:+.3f} to {change.high:+.3f}{noise})"
