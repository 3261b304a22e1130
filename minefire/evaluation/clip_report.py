"""`clips.html`: a bundle's alarms on recordings, with pictures of each miss and false alarm."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from minefire.core.detections import Detection
from minefire.core.drawing import draw_detections
from minefire.core.letterbox import resize_long_side
from minefire.data.clips import Clip
from minefire.evaluation.charts import as_png, panels, styled
from minefire.evaluation.clips import DEADLINE_SECONDS, ClipScore, ClipScores, score_clips
from minefire.evaluation.documents import write_csv, write_page
from minefire.evaluation.pictures import Picture
from minefire.runtime.detector import Detector
from minefire.video.reader import read_frames

_MOST_STRIPS, _PICTURES, _PICTURE_SIZE = 40, 4, 320
_LEVELS = np.geomspace(0.4, 2.5, 41)  # Of evidence. An alarm is raised at 1.


class Strip(NamedTuple):
    """A few frames of one miss or false alarm."""

    title: str
    pictures: list[Picture]


def evaluate_clips(bundle: Path, clips: Sequence[Clip], out: Path) -> dict[str, ClipScores]:
    """Scores a bundle on the `val` and `test` clips, and writes the report if there are any."""
    splits = {split: [clip for clip in clips if clip.split == split] for split in ("val", "test")}
    if not any(splits.values()):
        return {}
    detector = Detector.load(bundle, bulk=True)
    scores = {split: score_clips(detector, chosen) for split, chosen in splits.items() if chosen}
    write_clip_report(detector, scores, out)
    return scores


def write_clip_report(detector: Detector, scores: Mapping[str, ClipScores], out: Path) -> None:
    """Writes `clips.html`, and `clips.csv` with a row for each clip. Pictures come from the last split."""
    last = list(scores.values())[-1]
    late = [each for each in last.fire if not each.is_in_time]
    false = [(each, alarm) for each in last.calm for alarm in each.episodes]
    write_csv(
        out / "clips.csv",
        [
            {"split": split} | each.as_dict()
            for split in scores
            for each in scores[split].fire + scores[split].calm
        ],
    )
    write_page(
        out / "clips.html",
        "minefire.evaluation",
        "clips.html.j2",
        manifest=detector.manifest,
        scores=scores,
        curve=_curve(last) if last.fire and last.calm else None,
        late=len(late),
        false=len(false),
        misses=[_miss(each) for each in late[:_MOST_STRIPS]],
        false_alarms=[
            _false_alarm(each, each.replay.alarms.index(alarm)) for each, alarm in false[:_MOST_STRIPS]
        ],
    )


@styled()
def _curve(scores: ClipScores) -> bytes:
    """What would happen if an alarm needed more or less evidence."""
    figure, (axes,) = panels(1, 3.6)
    levels = np.append(_LEVELS, 1)
    calm_peaks = np.array([each.replay.peak_evidence(0, np.inf) for each in scores.calm])
    alarming = (calm_peaks[:, None] >= levels).sum(0)
    for kind, deadline in DEADLINE_SECONDS.items():
        if clips := [each for each in scores.fire if each.clip.kind == kind]:
            peaks = [
                each.replay.peak_evidence(each.clip.onset_s, each.clip.onset_s + deadline) for each in clips
            ]
            caught = 100 * (np.array(peaks)[:, None] >= levels).mean(0)
            (line,) = axes.plot(alarming[:-1], caught[:-1], label=f"{kind} within {deadline:g} s")
            axes.plot(alarming[-1], caught[-1], "o", color=line.get_color(), clip_on=False)
    axes.set(xlabel=f"Calm clips that alarm, of {len(scores.calm)}", ylabel="Clips caught, %", ylim=(0, 102))
    axes.locator_params("x", integer=True)
    axes.legend(loc="lower right")
    return as_png(figure)


def _miss(score: ClipScore) -> Strip:
    clip, delay = score.clip, score.seconds_to_alarm
    outcome = "no alarm" if delay is None else f"an alarm after {delay:.1f} s"
    end = min(clip.onset_s + DEADLINE_SECONDS[clip.kind], score.replay.seconds)
    return Strip(f"{clip.path.name}: {outcome}", _pictures(clip.path, clip.onset_s, end, []))


def _false_alarm(score: ClipScore, index: int) -> Strip:
    alarm, cause = score.replay.alarms[index], score.replay.causes[index]
    boxes = [Detection(alarm.label, cause.score, cause.box)]
    pictures = _pictures(score.clip.path, max(alarm.start_s - 3, 0), alarm.start_s, boxes)
    return Strip(f"{score.clip.path.name} at {alarm.start_s:.1f} s. {cause.reason}", pictures)


def _pictures(video: Path, start: float, end: float, boxes: list[Detection]) -> list[Picture]:
    """`boxes` are drawn on the last."""
    frames = [
        each
        for each in takewhile(lambda each: each[0] <= end + 0.01, read_frames(video, 5))
        if each[0] >= start
    ]
    pictures = []
    for index in np.unique(np.linspace(0, len(frames) - 1, _PICTURES).astype(int)) if frames else ():
        seconds, frame = frames[index]
        drawn = draw_detections(frame, boxes if index == len(frames) - 1 else [])
        pictures.append(Picture(resize_long_side(drawn, _PICTURE_SIZE), f"{seconds:.1f} s"))
    return pictures
