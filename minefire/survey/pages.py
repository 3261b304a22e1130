"""Writes the survey: a page and a JSON file for each camera, and a page that lists them."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import numpy as np

from minefire.alarms.history import Box
from minefire.alarms.view import FAULT_ADVICE
from minefire.alarms.window import Window
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels, read_image
from minefire.core.letterbox import resize_long_side
from minefire.drill.search import SIZES
from minefire.drill.trial import DEADLINE_SECONDS
from minefire.evaluation.documents import write_json, write_page
from minefire.survey.results import CameraSurvey, describe_sizes
from minefire.video.reader import read_frames

INDEX = "index.html"
_MOST_PICTURES = 24
_VIEW_SIZE, _PICTURE_SIZE = 720, 480
_SMALLEST_PART = 0.3  # Of the view


def claim_folder(out: Path) -> Path:
    """Returns the folder for saved results. Refuses one with other files, which could be overwritten."""
    saved = out / ".progress"
    if out.is_dir() and not saved.is_dir() and any(out.glob("[!.]*")):
        raise MinefireError(f"{out}: holds other files. Choose a new or an empty folder.")
    saved.mkdir(parents=True, exist_ok=True)
    return saved


def camera_folder(out: Path, camera: str) -> Path:
    return out / camera


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.1f} min" if seconds < 3600 else f"{seconds / 3600:,.1f} h"


def _rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def summary(survey: CameraSurvey) -> list[str]:
    if survey.false_alarms_per_week_bound is None:
        return ["Nothing could be watched."]
    lines = [
        f"False alarms: {survey.false_alarms} in {duration(3600 * survey.hours_watched)} watched. That is "
        f"{_rate(survey.false_alarms_per_week or 0)} a week, "
        f"and at most {_rate(survey.false_alarms_per_week_bound)} (95%)."
    ]
    if drill := survey.drill:
        lines.append(
            f"A {'filmed' if drill.flame_clips else 'generated'} flame is {describe_sizes(drill.fire)}."
        )
        lines.append(f"Generated smoke is {describe_sizes(drill.smoke)}.")
    if unwatched := sum(each.seconds - each.watched_s for each in survey.recordings):
        lines.append(f"{duration(unwatched)} could not be watched.")
    if unread := sum(bool(each.error) for each in survey.recordings):
        lines.append(f"{unread} of {len(survey.recordings)} files could not be read.")
    if any(each.verifier_problem for each in survey.recordings):
        lines.append("The verifier failed, so a node would do better than this.")
    return lines


def write_camera(survey: CameraSurvey, folder: Path) -> None:
    write_json(folder / "survey.json", survey.model_dump(mode="json"))

    def picture(name: str, box: Box) -> Pixels:
        """The part around the box, since what raised the alarm may be tiny."""
        corners = np.reshape(box, (2, 2))
        reach = max(1.5 * np.ptp(corners, axis=0).max(), _SMALLEST_PART / 2)
        part = np.concatenate((corners.mean(0) - reach, corners.mean(0) + reach)).tolist()
        image = read_image(folder / name)
        return Window.of_fractions(tuple(part), image, _PICTURE_SIZE).cut(image)

    view = next(read_frames(Path(survey.drill.footage)))[1] if survey.drill else None
    write_page(
        folder / "survey.html",
        "minefire.survey",
        "camera.html.j2",
        survey=survey,
        summary=summary(survey),
        view=None if view is None else resize_long_side(view, _VIEW_SIZE),
        alarms=[(Path(each.video).name, alarm) for each in survey.recordings for alarm in each.false_alarms],
        picture=picture,
        most_pictures=_MOST_PICTURES,
        duration=duration,
        fault_advice=FAULT_ADVICE,
        deadline=DEADLINE_SECONDS,
        sizes=SIZES,
    )


def write_index(surveys: Sequence[CameraSurvey], out: Path) -> None:
    rows = [
        (each.camera, f"{quote(each.camera, errors='surrogateescape')}/survey.html", summary(each))
        for each in surveys
    ]
    write_page(out / INDEX, "minefire.survey", "index.html.j2", rows=rows)
