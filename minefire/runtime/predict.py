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


def predict(detector: Detector, source: Path, min_score: float | None, save: Path | None) -> Iterator[Result]:
    """Yields one result for each image or frame. An unreadable image gets an `error` and no detections."""
    if not source.exists():
        raise MinefireError(f"{source}: no such file or folder.")
    if save and save.resolve().is_relative_to(source.resolve()):
        raise MinefireError(f"{save}: is inside {source}. Save the pictures in another folder.")
    if source.is_dir():
        return _predict_folder(detector, source, min_score, save)
    if source.suffix.lower() in IMAGE_SUFFIXES:
        return iter([_predict_image(detector, source, source.parent, min_score, save)])
    return _predict_video(detector, source, min_score, save)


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
    paths = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    )
    if not paths:
        raise MinefireError(f"{folder}: holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")

    def attempt(path: Path) -> Result:
        try:
            return _predict_image(detector, path, folder, min_score, save)
        except MinefireError as error:
            return {"image": str(path), "detections": [], "error": str(error)}

    yield from progress(map_ahead(attempt, paths), "Detecting", total=len(paths))


def _predict_video(
    detector: Detector, video: Path, min_score: float | None, save: Path | None
) -> Iterator[Result]:
    from minefire.video.reader import read_frames

    def predict_frame(numbered: Any) -> Result:
        number, (seconds, frame) = numbered
        detections = detector(frame, min_score)
        if save and len(detections):
            write_jpeg(save / f"{video.name}.{number:06}.boxes.jpg", draw_detections(frame, detections))
        place = {"image": str(video), "frame": number, "seconds": round(seconds, 3)}
        return place | {"detections": detections.as_json()}

    yield from progress(map_ahead(predict_frame, enumerate(read_frames(video))), "Detecting", unit=" frames")
