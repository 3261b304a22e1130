"""Scores a bundle on recordings, by the alarms that a node would have raised."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from minefire.core.errors import MinefireError
from minefire.core.parallel import map_ahead
from minefire.core.progress import progress
from minefire.core.rates import poisson_upper_bound
from minefire.data.clips import Clip, ClipKind
from minefire.runtime.detector import Detector
from minefire.runtime.replay import Replay, Span, replay

# Smoke takes longer to show itself than a flame does.
DEADLINE_SECONDS: dict[ClipKind, float] = {"fire": 5.0, "smoke": 10.0}
_ONSET_ERROR_SECONDS = 1.0  # An onset is known to about this, so an alarm that is earlier still is false.


@dataclass(frozen=True)
class ClipScore:
    """One clip's replay, and what it amounts to."""

    clip: Clip
    replay: Replay

    @property
    def seconds_to_alarm(self) -> float | None:
        """From the onset. An alarm that was on before it does not count."""
        onset = self.clip.onset_s
        starts = (
            alarm.start_s for alarm in self.replay.alarms if alarm.start_s >= onset - _ONSET_ERROR_SECONDS
        )
        return next((round(max(start - onset, 0), 3) for start in starts), None)

    @property
    def is_in_time(self) -> bool:
        delay = self.seconds_to_alarm
        return delay is not None and delay <= DEADLINE_SECONDS[self.clip.kind]

    @property
    def episodes(self) -> list[Span]:
        """The alarms that broke a silence, whatever their classes and places."""
        episodes, quiet_from = [], float("-inf")
        for alarm in self.replay.alarms:
            if alarm.start_s > quiet_from:
                episodes.append(alarm)
            quiet_from = max(quiet_from, alarm.end_s)
        return episodes

    def as_dict(self) -> dict[str, object]:
        return {
            "clip": str(self.clip.path),
            "kind": self.clip.kind,
            "watched_s": self.replay.watched_seconds,
            "alarms": len(self.replay.alarms),
            "seconds_to_alarm": self.seconds_to_alarm,
        }


@dataclass(frozen=True)
class ClipScores:
    """`fire` holds the clips of fire and of smoke."""

    fire: tuple[ClipScore, ...]
    calm: tuple[ClipScore, ...]

    @property
    def missed_fires(self) -> int:
        return sum(clip.seconds_to_alarm is None for clip in self.fire)

    @property
    def seconds_to_alarm(self) -> float | None:
        """The mean over the fires that alarmed."""
        delays = [clip.seconds_to_alarm for clip in self.fire if clip.seconds_to_alarm is not None]
        return fmean(delays) if delays else None

    @property
    def false_alarms(self) -> int:
        return sum(len(clip.episodes) for clip in self.calm)

    @property
    def calm_hours(self) -> float:
        return sum(clip.replay.watched_seconds for clip in self.calm) / 3600

    @property
    def false_alarms_per_hour(self) -> float | None:
        return self.false_alarms / self.calm_hours if self.calm_hours else None

    @property
    def false_alarms_per_hour_bound(self) -> float | None:
        """The one-sided 95% upper bound for a Poisson rate."""
        return poisson_upper_bound(self.false_alarms) / self.calm_hours if self.calm_hours else None

    def as_dict(self) -> dict[str, float]:
        """Flat and JSON-safe. A figure that these clips cannot give is left out."""
        metrics: dict[str, float | None] = {"fire_clips": len(self.fire), "calm_clips": len(self.calm)}
        if self.fire:
            metrics |= {"missed_fires": self.missed_fires, "seconds_to_alarm": self.seconds_to_alarm}
        for kind, deadline in DEADLINE_SECONDS.items():
            if clips := [each for each in self.fire if each.clip.kind == kind]:
                metrics[f"clips_of_{kind}"] = len(clips)
                metrics[f"{kind}_within_{deadline:.0f}_s"] = sum(each.is_in_time for each in clips)
        if self.calm:
            metrics |= {
                "calm_clips_that_alarm": sum(bool(clip.episodes) for clip in self.calm),
                "calm_hours": self.calm_hours,
                "false_alarms": self.false_alarms,
                "false_alarms_per_hour": self.false_alarms_per_hour,
                "false_alarms_per_hour_bound": self.false_alarms_per_hour_bound,
            }
        return {name: value for name, value in metrics.items() if value is not None}

    def summary(self) -> list[str]:
        lines = []
        for kind, deadline in DEADLINE_SECONDS.items():
            if clips := [each for each in self.fire if each.clip.kind == kind]:
                delays = [each.seconds_to_alarm for each in clips if each.seconds_to_alarm is not None]
                typical = f", after a median of {median(delays):.1f} s" if delays else ""
                lines.append(
                    f"{kind.capitalize()}: {sum(each.is_in_time for each in clips)} of {len(clips)} "
                    f"clips alarm within {deadline:g} s, and {len(delays)} at all{typical}."
                )
        if self.calm_hours:
            lines.append(
                f"Calm: {sum(bool(clip.episodes) for clip in self.calm)} of {len(self.calm)} clips alarm. "
                f"False alarms: {self.false_alarms} in {self.calm_hours:.3g} h, which is "
                f"{self.false_alarms_per_hour:.1f} a camera-hour, and at most "
                f"{self.false_alarms_per_hour_bound:.1f} (95%)."
            )
        return lines


def score_clips(detector: Detector, clips: Sequence[Clip]) -> ClipScores:
    """Replays each clip with a node's default settings."""
    if clips:
        _ = detector.verifier  # Loads it once, before the threads start.
    replays = map_ahead(lambda clip: ClipScore(clip, replay(detector, clip.path, show_progress=False)), clips)
    scores = list(progress(replays, "Replaying", total=len(clips), unit="clip"))
    for each in scores:
        if problem := each.replay.verifier_problem:
            raise MinefireError(
                f"{each.clip.path}: the verifier failed, so the score would mislead: {problem}"
            )
    return ClipScores(
        fire=tuple(each for each in scores if each.clip.kind != "calm"),
        calm=tuple(each for each in scores if each.clip.kind == "calm"),
    )
