"""Scores a model on a site's recordings, by the alarms that a node would have raised."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from minefire.runtime.detector import Detector
from minefire.runtime.replay import Span, replay


@dataclass(frozen=True)
class ClipScore:
    """`alarms` counts the times that the camera went from quiet to alarming, whatever the labels."""

    path: Path
    seconds: float
    alarms: int
    seconds_to_alarm: float | None


@dataclass(frozen=True)
class ClipScores:
    fire: tuple[ClipScore, ...]
    calm: tuple[ClipScore, ...]

    @property
    def missed_fires(self) -> int:
        return sum(clip.alarms == 0 for clip in self.fire)

    @property
    def seconds_to_alarm(self) -> float | None:
        """The mean over the fires that alarmed, from the start of each clip."""
        delays = [clip.seconds_to_alarm for clip in self.fire if clip.seconds_to_alarm is not None]
        return fmean(delays) if delays else None

    @property
    def false_alarms(self) -> int:
        return sum(clip.alarms for clip in self.calm)

    @property
    def false_alarms_per_hour(self) -> float | None:
        hours = sum(clip.seconds for clip in self.calm) / 3600
        return self.false_alarms / hours if hours else None

    def as_dict(self) -> dict[str, float]:
        """Flat and JSON-safe. A figure that these clips cannot give is left out."""
        figures = {
            "fire_clips": len(self.fire),
            "calm_clips": len(self.calm),
            "missed_fires": self.missed_fires if self.fire else None,
            "seconds_to_alarm": self.seconds_to_alarm,
            "false_alarms": self.false_alarms if self.calm else None,
            "false_alarms_per_hour": self.false_alarms_per_hour,
        }
        return {name: value for name, value in figures.items() if value is not None}


def score_clips(detector: Detector, fire: Sequence[Path], calm: Sequence[Path]) -> ClipScores:
    """Replays each clip with a node's default settings."""
    return ClipScores(
        fire=tuple(score_clip(detector, path) for path in fire),
        calm=tuple(score_clip(detector, path) for path in calm),
    )


def score_clip(detector: Detector, path: Path) -> ClipScore:
    result = replay(detector, path)
    first = result.alarms[0].start_s if result.alarms else None
    return ClipScore(path, result.seconds, _count_episodes(result.alarms), first)


def _count_episodes(alarms: list[Span]) -> int:
    episodes, quiet_from = 0, float("-inf")
    for alarm in alarms:
        episodes += alarm.start_s > quiet_from
        quiet_from = max(quiet_from, alarm.end_s)
    return episodes
