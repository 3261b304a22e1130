"""Reads the frames of a recording, and says which parts of it could not be read."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer

from minefire.core.errors import MinefireError
from minefire.core.images import Pixels
from minefire.video.decoding import Decoder, Timeline, open_video, video_streams

log = logging.getLogger(__name__)

VIDEO_SUFFIXES = frozenset(
    {".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".gif", ".h264", ".h265", ".hevc", ".m2ts"}
    | {".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts"}
    | {".vob", ".webm", ".wmv"}
)
_GAP_SECONDS = 2.0  # A longer time without a frame is reported.
_MAX_READ_ERRORS = 100  # In a row


@dataclass
class Skipped:
    """A part of a recording that gave no frames."""

    start_s: float
    end_s: float
    reason: str

    def __str__(self) -> str:
        return f"skipped {self.start_s:.1f} s to {self.end_s:.1f} s: {self.reason}"


def read_frames(
    path: Path, fps: float | None = None, skipped: list[Skipped] | None = None
) -> Iterator[tuple[float, Pixels]]:
    """Yields seconds from the start and the frame: every one, or `fps` of them a second.

    Parts that cannot be read are added to `skipped`, or without it are logged as warnings at the end.
    """
    parts: list[Skipped] = []
    try:
        with open_video(f"file:{path}") as container:
            if not (streams := video_streams(container)):
                raise MinefireError(f"{path}: holds no video that FFmpeg can decode")
            decoder, seconds, due = Decoder(streams[0]), None, 0.0
            for seconds, frame in _timed_frames(container, streams[0], decoder, parts):
                if fps is None or seconds >= due - 1e-3:
                    due = (int(seconds * fps + 1e-2) + 1) / fps if fps else 0.0
                    yield seconds, decoder.pixels(frame)
            if seconds is None:
                raise MinefireError(f"{path}: holds no frames that can be decoded")
            if len(streams) > 1:
                _add(parts, seconds, seconds, f"only the first of its {len(streams)} video streams was read")
    except av.FFmpegError as error:
        raise MinefireError(f"{path}: cannot read the video: {error.strerror}") from None
    if skipped is not None:
        skipped += parts
    else:
        for part in parts:
            log.warning("%s: %s.", path, part)


def _timed_frames(
    container: InputContainer, stream: av.VideoStream, decoder: Decoder, skipped: list[Skipped]
) -> Iterator[tuple[float, av.VideoFrame]]:
    timeline, is_damaged, has_jumped = Timeline(stream), False, False
    for frame in _frames(container, stream, decoder):
        if frame is None:
            is_damaged = True
            continue
        before, seconds = timeline.seconds, timeline.advance(frame.best_effort_timestamp, frame.key_frame)
        if is_damaged:
            _add(skipped, before, seconds, "damaged video")
        elif timeline.jump > 0:
            _add(skipped, before, seconds, f"its clock jumps by {timeline.jump:.0f} s, which are not counted")
        elif seconds - before > _GAP_SECONDS:
            _add(skipped, before, seconds, f"frames are more than {_GAP_SECONDS:g} s apart")
        is_damaged, has_jumped = False, has_jumped or bool(timeline.jump)
        yield seconds, frame
    stated = 0 if has_jumped else _stated_seconds(container, stream)
    if stated > timeline.seconds + timeline.frame_seconds + _GAP_SECONDS:
        _add(skipped, timeline.seconds, stated, "the file is cut off or damaged")
    elif is_damaged:
        _add(skipped, timeline.seconds, timeline.seconds, "damaged video at the end")


def _frames(
    container: InputContainer, stream: av.VideoStream, decoder: Decoder
) -> Iterator[av.VideoFrame | None]:
    """Yields None where the file is damaged, and reads on."""
    read_errors, awaited = 0, None

    def decode(packet: "av.Packet[av.VideoStream] | None") -> Iterator[av.VideoFrame | None]:
        nonlocal awaited
        try:
            for frame in decoder.decode(packet):
                awaited = None if frame.pts == awaited else awaited
                yield frame
        except av.FFmpegError:
            yield None

    while read_errors < _MAX_READ_ERRORS:
        try:
            for packet in container.demux(stream):
                if packet.size:
                    read_errors, awaited = 0, None if packet.is_discard else packet.pts
                    yield from decode(packet)
            break
        except av.FFmpegError:
            read_errors += 1
            yield None
    yield from decode(None)
    if (
        awaited is not None
    ):  # PyAV drops an error among the last frames, so check that the last packet gave one.
        yield None


def _stated_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    # The container's duration is that of its longest stream, which may be the sound.
    is_alone = len(container.streams) == 1 and container.duration
    return ((container.duration or 0) - (container.start_time or 0)) / av.time_base if is_alone else 0.0


def _add(skipped: list[Skipped], start: float, end: float, reason: str) -> None:
    """Joins neighbours with one reason, so that a bad stretch is one entry."""
    if skipped and skipped[-1].reason == reason and start - skipped[-1].end_s < 0.5:
        skipped[-1].end_s = round(end, 3)
    else:
        skipped.append(Skipped(round(start, 3), round(end, 3), reason))
