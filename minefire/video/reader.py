"""Reads the frames of a recording."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from minefire.core.errors import MinefireError
from minefire.core.images import Pixels

VIDEO_SUFFIXES = frozenset(
    {".avi", ".flv", ".h264", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm", ".wmv"}
)


def upright_pixels(frame: av.VideoFrame) -> Pixels:
    """Phones store their frames sideways, with the turn in the metadata."""
    pixels = frame.to_ndarray(format="bgr24")
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), np.uint8)


def read_frames(path: Path, fps: float | None = None) -> Iterator[tuple[float, Pixels]]:
    """Yields seconds from the start and the frame: every one, or `fps` of them a second."""
    try:
        with av.open(f"file:{path}") as container:
            if not container.streams.video:
                raise MinefireError(f"{path}: holds no video")
            stream = container.streams.video[0]
            stream.thread_type = "AUTO"
            start, due = None, 0.0
            for index, frame in enumerate(container.decode(stream)):
                stamp = frame.time if frame.pts is not None else index / float(stream.guessed_rate or 25)
                start = stamp if start is None else start
                seconds = stamp - start
                if fps is None or seconds >= due - 1e-3:
                    due = (int(seconds * fps + 1e-2) + 1) / fps if fps else 0.0
                    yield seconds, upright_pixels(frame)
            if start is None:
                raise MinefireError(f"{path}: holds no frames")
    except av.FFmpegError as error:
        raise MinefireError(f"{path}: cannot read the video: {error.strerror}") from None
