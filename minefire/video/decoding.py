"""Opens a video and turns its packets into upright pixels, alike for a camera and a recording."""

from collections.abc import Mapping
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from minefire.core.images import Pixels, stretch_to_pixels

MAX_STEP_SECONDS = 10.0  # A longer step between timestamps is a jump of the clock, as for FFmpeg.
_MAX_PIXEL_ASPECT = 4  # A ratio beyond this is a damaged header.


def open_video(
    address: str,
    options: Mapping[str, str] | None = None,
    format: str | None = None,
    timeout: tuple[float, float] | None = None,
) -> InputContainer:
    """`address` is a URL, `file:PATH`, or a device with its `format`."""
    # Joined MPEG-TS files may number their streams differently.
    options = {"merge_pmt_versions": "1", **(options or {})}
    return av.open(address, "r", format, options, timeout=timeout, metadata_errors="replace")


def video_streams(container: InputContainer) -> list[av.VideoStream]:
    """Those that FFmpeg can decode, without cover pictures."""
    return [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None and not stream.disposition & Disposition.attached_pic
    ]


class Decoder:
    """Decodes one stream. It can be used after its container has closed, by one thread at a time."""

    def __init__(self, stream: av.VideoStream, threads: int = 0) -> None:
        """With no `threads`, FFmpeg chooses."""
        self._codec, self._converter = stream.codec_context, VideoReformatter()
        self._codec.thread_type, self._codec.thread_count, self._threads = "AUTO", threads, threads
        # The container's ratio overrules the codec's, which may change within the stream.
        stated = stream.sample_aspect_ratio
        self._pixel_aspect = stated if stated != self._codec.sample_aspect_ratio else None

    def decode(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        """None gives the frames that are still held. A damaged packet raises `av.FFmpegError`."""
        return self._codec.decode(packet)

    def pixels(self, frame: av.VideoFrame) -> Pixels:
        """The frame as a player shows it: with square pixels, and turned as its metadata says."""
        aspect = float(self._pixel_aspect or self._codec.sample_aspect_ratio or 1)
        is_sane = 1 / _MAX_PIXEL_ASPECT <= aspect <= _MAX_PIXEL_ASPECT
        width = max(round(frame.width * aspect), 1) if is_sane else frame.width
        is_thermal = frame.format.name.startswith("gray") and frame.format.components[0].bits > 8
        wanted = "gray16le" if is_thermal else "bgr24"
        array = self._converter.reformat(frame, width, format=wanted, threads=self._threads).to_ndarray()
        pixels = stretch_to_pixels(array) if is_thermal else array
        return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), np.uint8)


class Timeline:
    """Turns timestamps into seconds from the start, which never run back or jump."""

    def __init__(self, stream: av.VideoStream) -> None:
        self.seconds = 0.0
        self.jump = 0.0  # The jump that the last `advance` took out
        self._time_base = float(stream.time_base or 0)
        self.frame_seconds = 1 / float(stream.guessed_rate or 25)
        self._stamp: float | None = None
        self._has_started = False

    def advance(self, timestamp: int | None, is_key_frame: bool) -> float:
        stamp = None if timestamp is None else timestamp * self._time_base
        step, self.jump = self.frame_seconds, 0.0
        if stamp is not None and self._stamp is not None:
            stated = stamp - self._stamp
            if -0.5 < stated < 0 and not is_key_frame:  # Frames stamped in their decoding order
                return self.seconds
            if 0 < stated <= max(MAX_STEP_SECONDS, 3 * self.frame_seconds):
                step = stated
            else:
                self.jump = stated
        if stamp is None and self._stamp is not None:
            stamp = self._stamp + step
        self.seconds = round(self.seconds + step * self._has_started, 9)
        self._stamp, self._has_started = stamp, True
        return self.seconds
