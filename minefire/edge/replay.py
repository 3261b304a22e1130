"""Replays a recording as one of a node's cameras would see it."""

from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.edge.settings import Analysis, load_analysis
from minefire.runtime.detector import Detector
from minefire.runtime.replay import Replay, replay


def replay_recording(
    bundle: str, video: Path, save: Path | None, node: Path | None, camera: str | None
) -> Replay:
    if camera and not node:
        raise MinefireError("--camera needs --node, the file that holds the camera's settings")
    analysis = load_analysis(node, camera) if node else Analysis()
    return replay(Detector.load(bundle), video, analysis, analysis.fps, save)


def describe(result: Replay) -> str:
    spans = [(span, "alarm") for span in result.alarms] + [(span, "fault") for span in result.faults]
    lines = [
        f"{span.start_s:8.1f} s to {span.end_s:6.1f} s  {span.label} {sort}"
        for span, sort in sorted(spans, key=lambda entry: entry[0].start_s)
    ]
    count = len(result.alarms)
    return "\n".join(
        [*lines, f"{count or 'No'} alarm{'s' * (count > 1)} in {result.seconds:.1f} s of video."]
    )
