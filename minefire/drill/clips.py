"""Fire clips for a site that has none: generated flames in its own calm footage."""

from collections.abc import Sequence
from pathlib import Path

from minefire.data.clips import Clip
from minefire.drill.fires import GeneratedFlame
from minefire.drill.search import read_background
from minefire.drill.trial import IGNITION_SECONDS, Trial
from minefire.runtime.recording import write_video
from minefire.runtime.replay import ANALYSIS_FPS

_MOST_CLIPS = 6
_SIZE = 0.2  # So large that a miss means a blind model, and not bad luck


def drill_clips(clips: Sequence[Clip], folder: Path) -> list[Clip]:
    """Writes one for each of a few calm scenes, unless `clips` already show a fire."""
    if any(clip.kind == "fire" for clip in clips):
        return []
    scenes = {clip.scene: clip for clip in clips if clip.kind == "calm"}
    drills = []
    for seed, clip in enumerate(list(scenes.values())[:_MOST_CLIPS]):
        path = folder / str(seed) / f"a drill on {clip.path.stem[:200]}.mp4"
        trial = Trial(GeneratedFlame(seed), 0.5, 0.6, _SIZE)
        write_video(path, trial.frames(read_background(clip.path, ANALYSIS_FPS), ANALYSIS_FPS))
        drills.append(Clip(path, "fire", clip.scene, IGNITION_SECONDS, clip.split))
    return drills
