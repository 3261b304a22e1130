"""Surveys each camera: its recordings first, then the drill, then advice."""

import logging
from collections.abc import Sequence
from itertools import islice, product
from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.drill.fires import FilmedFlame, Fire, GeneratedFlame, GeneratedSmoke, cut_flame
from minefire.drill.search import Smallest
from minefire.edge.replay import recordings_in
from minefire.runtime.detector import Detector
from minefire.survey.advice import Adviser
from minefire.survey.cameras import Camera, find_cameras
from minefire.survey.jobs import Drill, Jobs, Watch
from minefire.survey.pages import camera_folder, claim_folder, write_camera, write_index
from minefire.survey.recordings import Recording
from minefire.survey.results import CameraSurvey, DrillMap

log = logging.getLogger(__name__)

_PLACES = [(x, y) for y, x in product((0.2, 0.5, 0.8), (0.17, 0.5, 0.83))]


def survey(
    bundle: str, sources: Sequence[Path], out: Path, node: Path | None, fires: Path | None, with_drill: bool
) -> list[CameraSurvey]:
    cameras = find_cameras(sources, node, out)
    detector = Detector.load(bundle)
    flames = _filmed_flames(detector, fires) if fires and with_drill else []
    watches = [
        Watch(video, camera.settings, camera_folder(out, camera.name))
        for camera in cameras
        for video in camera.videos
    ]
    surveys = []
    with Jobs(detector.folder, claim_folder(out)) as jobs:
        recordings = iter(jobs.run("Watching", watches, Recording))
        for camera in cameras:
            folder = camera_folder(out, camera.name)
            result = CameraSurvey(
                camera=camera.name,
                model=detector.manifest.model,
                settings=camera.settings,
                recordings=list(islice(recordings, len(camera.videos))),
            )
            drills = _drill(camera, result, flames, jobs) if with_drill else []
            result.advice = list(Adviser(result, drills, jobs, folder).advice())
            write_camera(result, folder)
            surveys.append(result)
    write_index(surveys, out)
    return surveys


def _filmed_flames(detector: Detector, source: Path) -> list[FilmedFlame]:
    flames = []
    for video in recordings_in(source):
        if flame := cut_flame(detector, video):
            flames.append(flame)
        else:
            log.warning("%s: not used, as its first 10 s show no flame that keeps its place.", video)
        if len(flames) == len(_PLACES):
            break
    if not flames:
        raise MinefireError(f"{source}: no flame could be cut out. Leave out --fires to use generated ones.")
    return flames


def _drill(camera: Camera, result: CameraSurvey, flames: Sequence[FilmedFlame], jobs: Jobs) -> list[Drill]:
    """Fills in `result.drill`, from the recording that shows the most. Returns the drills with flames."""
    footage = max(result.recordings, key=lambda recording: recording.watched_s)
    if not footage.watched_s:
        return []

    def drills(fires: Sequence[Fire]) -> list[Drill]:
        return [
            Drill(Path(footage.video), camera.settings, fires[index % len(fires)], x, y)
            for index, (x, y) in enumerate(_PLACES)
        ]

    seeds = range(len(_PLACES))
    with_flames = drills(flames or [GeneratedFlame(seed) for seed in seeds])
    with_smoke = drills([GeneratedSmoke(seed) for seed in seeds])
    found = jobs.run(f"Drilling {camera.name}", with_flames + with_smoke, Smallest)
    result.drill = DrillMap(
        footage=footage.video,
        width=footage.width,
        height=footage.height,
        flame_clips=[flame.name for flame in flames],
        fire=found[: len(_PLACES)],
        smoke=found[len(_PLACES) :],
    )
    return with_flames
