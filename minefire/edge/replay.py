"""Replays recordings as one of a node's cameras would see them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.core.images import IMAGE_SUFFIXES
from minefire.edge.settings import Analysis, load_analysis
from minefire.runtime.detector import Detector
from minefire.runtime.predict import candidate_files
from minefire.runtime.replay import Replay, replay


def replay_recordings(
    bundle: str, sources: Sequence[Path], save: Path | None, node: Path | None, camera: str | None
) -> Iterator[tuple[Path, Replay | MinefireError]]:
    """`sources` are videos or folders. One that cannot be read gives its error, and the rest go on."""
    if camera and not node:
        raise MinefireError("--camera needs --node, the file that holds the camera's settings")
    videos = [video for source in sources for video in recordings_in(source)]
    if save and len(videos) > 1:
        raise MinefireError("--save writes one video, so give one recording.")
    analysis = load_analysis(node, camera) if node else Analysis()
    detector = Detector.load(bundle)
    for video in videos:
        try:
            yield video, replay(detector, video, analysis, analysis.fps, save)
        except MinefireError as error:
            yield video, error


def recordings_in(source: Path) -> list[Path]:
    """Whatever is not a picture or a note, so that a file of an unknown kind is tried and reported."""
    if not source.is_dir():
        return [source]
    if found := [file for file in candidate_files(source) if file.suffix.lower() not in IMAGE_SUFFIXES]:
        return found
    raise MinefireError(f"{source}: holds no videos.")


def describe(result: Replay) -> str:
    alarms = zip(result.alarms, result.causes, strict=True)
    spans = [(span.start_s, span.end_s, f"{span.label} alarm. {cause.reason}") for span, cause in alarms]
    spans += [(span.start_s, span.end_s, f"{span.label} fault") for span in result.faults]
    spans += [(part.start_s, part.end_s, f"skipped: {part.reason}") for part in result.skipped]
    lines = [f"{start:8.1f} s to {end:6.1f} s  {what}" for start, end, what in sorted(spans)]
    if result.verifier_problem:
        lines.append(f"Alarms were confirmed without the verifier: {result.verifier_problem}")
    count = len(result.alarms)
    return "\n".join(
        [*lines, f"{count or 'No'} alarm{'s' * (count > 1)} in {result.seconds:.1f} s of video."]
    )
