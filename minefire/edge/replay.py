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
    spans = [(span.start_s, span.end_s, f"{span.label} alarm") for span in result.alarms]
    spans += [(span.start_s, span.end_s, f"{span.label} fault") for span in result.faults]
    spans += [(part.start_s, part.end_s, f"skipped: {part.reason}") for part in result.skipped]
    lines = [f"{start:8.1f} s to {end:6.1f} s  {what}" for start, end, what in sorted(spans)]
    count = len(result.alarms)
    return "\n".join(
        [*lines, f"{count or 'No'} alarm{'s' * (count > 1)} in {result.seconds:.1f} s of video."]
    )
