"""Runs a detector over an image, a folder or a video."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minefire.core.drawing import draw_detections
from minefire.core.errors import MinefireError
from minefire.core.images import IMAGE_SUFFIXES, read_image, write_jpeg
from minefire.core.parallel import map_ahead
from minefire.core.progress import progress
from minefire.runtime.detector import Detector

Result = dict[str, Any]
# Labels, notes and thumbnails lie beside pictures. Any other file that is not checked is reported.
_NO_PICTURES = frozenset(
    {".cache", ".csv", ".db", ".ini", ".json", ".log", ".md", ".names", ".txt", ".xml", ".yaml", ".yml"}
)


def predict(detector: Detector, source: Path, min_score: float | None, save: Path | None) -> Iterator[Result]:
    """Yields one result for each image or frame. A file that was not checked gets an `error`."""
    if not source.exists():
        raise MinefireError(f"{source}: no such file or folder.")
    if save and save.resolve().is_relative_to(source.resolve()):
        raise MinefireError(f"{save}: is inside {source}. Save the pictures in another folder.")
    if source.is_dir():
        return _predict_folder(detector, source, min_score, save)
    if source.suffix.lower() in IMAGE_SUFFIXES | {".heic", ".heif"}:  # FFmpeg would read one tile of these.
        return iter([_predict_image(detector, source, source.parent, min_score, save)])
    return _predict_video(detector, source, source.parent, min_score, save)


def _predict_image(
    detector: Detector, path: Path, root: Path, min_score: float | None, save: Path | None
) -> Result:
    image = read_image(path)
    detections = detector(image, min_score)
    if save:
        # The added suffix keeps a.png apart from a.jpg, and both apart from the originals.
        write_jpeg(save / f"{path.relative_to(root)}.boxes.jpg", draw_detections(image, detections))
    return {"image": str(path), "detections": detections.as_json()}


def _predict_folder(
    detector: Detector, folder: Path, min_score: float | None, save: Path | None
) -> Iterator[Result]:
    paths = candidate_files(folder)
    if not paths:
        raise MinefireError(f"{folder}: holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}) or videos.")

    def attempt(path: Path) -> Result:
        try:
            return _predict_image(detector, path, folder, min_score, save)
        except MinefireError as error:
            return _not_checked(path, str(error))

    images = [path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES]
    yield from progress(map_ahead(attempt, images), "Detecting", total=len(images))
    for path in sorted(set(paths) - set(images)):
        try:
            if not _is_video(path):
                raise MinefireError(f"{path}: not a readable image, video or folder")
            yield from _predict_video(detector, path, folder, min_score, save)
        except MinefireError as error:
            yield _not_checked(path, str(error))


def candidate_files(folder: Path) -> list[Path]:
    return sorted(_files(folder, set()))


def _files(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """All that may hold a picture, through links too. A folder that cannot be listed is yielded itself."""
    visited.add(folder.resolve())
    try:
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError:
        paths = []
        yield folder
    for path in paths:
        if path.is_dir():
            yield from () if path.resolve() in visited else _files(path, visited)
        elif path.suffix.lower() not in _NO_PICTURES:
            yield path


def _is_video(path: Path) -> bool:
    from minefire.video.reader import VIDEO_SUFFIXES

    return path.suffix.lower() in VIDEO_SUFFIXES


def _not_checked(path: Path, error: str) -> Result:
    return {"image": str(path), "detections": [], "error": error}


def _predict_video(
    detector: Detector, video: Path, root: Path, min_score: float | None, save: Path | None
) -> Iterator[Result]:
    from minefire.video.reader import read_frames

    def predict_frame(numbered: Any) -> Result:
        number, (seconds, frame) = numbered
        detections = detector(frame, min_score)
        if save and len(detections):
            name = f"{video.relative_to(root)}.{number:06}.boxes.jpg"
            write_jpeg(save / name, draw_detections(frame, detections))
        place = {"image": str(video), "frame": number, "seconds": round(seconds, 3)}
        return place | {"detections": detections.as_json()}

    yield from progress(map_ahead(predict_frame, enumerate(read_frames(video))), "Detecting", unit=" frames")
