"""Writes frames as a video that a browser can play."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av

from minefire.core.errors import MinefireError
from minefire.core.files import atomic_file
from minefire.core.images import Pixels

_MILLISECOND = Fraction(1, 1000)


def write_video(path: Path, frames: Iterable[tuple[float, Pixels]], crf: int = 23) -> None:
    """Writes H.264 in MP4 from each frame's seconds and pixels. A higher `crf` compresses harder."""
    try:
        with (
            atomic_file(path) as scratch,
            av.open(f"file:{scratch}", "w", "mp4", options={"movflags": "faststart"}) as container,
        ):
            stream = container.add_stream(
                "libx264", options={"preset": "veryfast", "crf": str(crf), "bf": "0"}
            )
            stream.codec_context.time_base = _MILLISECOND
            start, stamp = None, -1
            for seconds, pixels in frames:
                if start is None:  # H.264 needs even sides. The encoder scales each frame to them.
                    start = seconds
                    stream.height, stream.width = (side + side % 2 for side in pixels.shape[:2])
                frame = av.VideoFrame.from_ndarray(pixels, format="bgr24")
                stamp = max(round((seconds - start) * 1000), stamp + 1)
                frame.pts, frame.time_base = stamp, _MILLISECOND
                container.mux(stream.encode(frame))
            if start is None:
                raise MinefireError(f"{path}: there are no frames to write")
            container.mux(stream.encode())
    except (OSError, av.FFmpegError) as error:
        raise MinefireError(f"{path}: cannot write the video: {error.strerror}") from None
