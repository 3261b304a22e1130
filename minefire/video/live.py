"""A connection to a camera, and what tells whether its packets are live: their lag, and repeats."""

import errno
import math
import re
import ssl
import time
import zlib
from collections import deque
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from threading import Event
from typing import Any, cast

import av
from av.container import InputContainer
from av.format import Flags

from minefire.video.decoding import Timeline, open_video

OPEN_SECONDS, READ_SECONDS = 15, 10
_NETWORK_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    # Frames wait while FFmpeg studies the stream, and that wait would be lag that cannot be measured.
    "analyzeduration": "200000",
    "fpsprobesize": "0",
    # A playlist from the network must not make FFmpeg open local files.
    "protocol_whitelist": "http,https,tcp,tls,rtp,udp,crypto",
}
_NO_TIMESTAMPS = cast(int, Flags.no_timestamps.value)
_CLOCK_DRIFT = 1e-3  # A camera's clock may run this much slower than ours. Crystals differ by 1e-4.
_MAX_CACHED_PACKETS = 3000  # A connection that gave more was live.


def open_camera(address: str, ca_file: Path | None = None, verify: bool = True) -> InputContainer:
    """`address` is a URL, a device or a file. Without `ca_file`, TLS trusts the system's authorities."""
    if "://" in address:
        tls = {"tls_verify": str(int(verify))}
        if verify and (trusted := ca_file or ssl.get_default_verify_paths().cafile):
            tls["ca_file"] = str(trusted)
        # By that name FFmpeg would expect numbered files, each with a stated length.
        format = "jpeg_pipe" if re.search(r"\.jpe?g($|\?)", address, re.IGNORECASE) else None
        return open_video(address, _NETWORK_OPTIONS | tls, format, (OPEN_SECONDS, READ_SECONDS))
    if address.startswith("/dev/"):
        return open_video(address, {"fflags": "nobuffer"}, "v4l2")  # FFmpeg must hold no packet either.
    return open_video(f"file:{address}")


def describe_failure(error: av.FFmpegError | OSError, address: str) -> str:
    """Never FFmpeg's whole message, which quotes the address with its password."""
    if isinstance(error, av.ExitError):
        return "no answer"
    if isinstance(error, av.HTTPUnauthorizedError):
        return "wrong password or user name (401 Unauthorized)"
    if address.lower().startswith(("rtsps:", "https:")) and error.errno == errno.EIO:
        return "TLS failed. Its certificate must name this host and be trusted: see `ca_file`"
    return str(error.strerror)


def read_packets(
    container: InputContainer, stream: av.VideoStream, address: str, stop: Event
) -> Generator[tuple["av.Packet[Any]", float], None, None]:
    """Yields each packet and its lag. A recording plays at its own speed. Close this before the container."""
    is_network, is_device = "://" in address, address.startswith("/dev/")
    is_download = (container.duration or container.format.name == "hls") and not is_picture(container)
    is_paced = is_download if is_network else not is_device
    # For Motion JPEG and raw H.264, FFmpeg makes timestamps up.
    is_timed = is_network and not (container.format.flags & _NO_TIMESTAMPS or is_picture(container))
    timeline, lag, started = Timeline(stream), Lag(), time.monotonic()
    with closing(container.demux(stream)) as demuxed:  # type: ignore[type-var]
        asked_at = started
        # A device's packet points into a buffer that closing unmaps. Using or freeing it then is a crash.
        for packet in map(_copy, demuxed) if is_device else demuxed:
            if is_network and time.monotonic() - asked_at >= READ_SECONDS:
                raise TimeoutError(errno.ETIMEDOUT, "no answer")  # FFmpeg hands over an old packet first.
            if not packet.size:
                continue
            seconds = timeline.advance(packet.pts if packet.dts is None else packet.dts, is_key_frame=False)
            if stop.wait(max(started + seconds - time.monotonic(), 0) if is_paced else 0):
                return
            lag = Lag() if timeline.jump else lag
            yield packet, lag.measure(time.monotonic(), seconds) if is_timed else 0.0
            asked_at = time.monotonic()


def _copy(packet: "av.Packet[Any]") -> "av.Packet[Any]":
    copy: av.Packet[Any] = av.Packet(packet.size)
    if packet.size:
        copy.update(packet)  # type: ignore[arg-type]
    copy.pts, copy.dts, copy.is_keyframe = packet.pts, packet.dts, packet.is_keyframe
    return copy


def is_picture(container: InputContainer) -> bool:
    """Whether the address gives images, as a snapshot address does, and no video format."""
    return container.format.name in ("image2", "mjpeg") or container.format.name.endswith("_pipe")


class Lag:
    """How much later each packet comes, for its timestamp, than the connection's most prompt one."""

    def __init__(self) -> None:
        self._least, self._now = math.inf, 0.0

    def measure(self, now: float, stream_seconds: float) -> float:
        delay = now - stream_seconds
        self._least = min(self._least + _CLOCK_DRIFT * (now - self._now), delay)
        self._now = now
        return delay - self._least


class Repeats:
    """Finds connections that send again what the two before them sent, as a relay does from its cache."""

    def __init__(self) -> None:
        self._earlier: deque[list[int]] = deque([[], []], maxlen=2)
        self._checksums: list[int] = []  # Each covers the connection's packets so far.

    def start_connection(self) -> None:
        self._earlier.append(self._checksums if len(self._checksums) < _MAX_CACHED_PACKETS else [])
        self._checksums = []

    def is_repeat(self, packet: "av.Packet[Any]", is_snapshot: bool) -> bool:
        """One repeat is enough for a snapshot. A stream's may be a restart of a sender that plays a file."""
        index = len(self._checksums)
        if index == _MAX_CACHED_PACKETS:
            return False
        self._checksums.append(zlib.crc32(packet, self._checksums[-1] if index else 0))
        earlier = [self._earlier[-1]] if is_snapshot else self._earlier
        return all(checksums[index : index + 1] == self._checksums[-1:] for checksums in earlier)
