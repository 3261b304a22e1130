"""One camera's packets, and the newest frame in them.

Reading and decoding are apart. The reader only queues compressed packets, so it never falls behind the
camera. Whoever asks for a frame decodes them, and only the last picture is converted to pixels.
"""

import threading
import time
from dataclasses import dataclass
from typing import Any

import av
from av.container import InputContainer

from minefire.core.images import Pixels
from minefire.edge.settings import CameraSettings
from minefire.edge.workers import BackOff, Stop
from minefire.video.decoding import Decoder

_OPEN_SECONDS, _READ_SECONDS = 15, 6
_BACKLOG_SECONDS = 1.0  # A keyframe replaces packets that have waited this long.
_MAX_BACKLOG_BYTES = 32 << 20
_MAX_PAUSE_SECONDS = 5.0  # A longer gap between a recording's timestamps is a jump.
_NETWORK_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "analyzeduration": "1000000",
    # A playlist from the network must not make FFmpeg open local files.
    "protocol_whitelist": "http,https,tcp,tls,rtp,udp,crypto",
}


@dataclass(frozen=True, eq=False)
class Frame:
    arrived: float  # On the monotonic clock
    pixels: Pixels


class Stream:
    def __init__(self, settings: CameraSettings) -> None:
        self._address = settings.address()
        self._arrival = threading.Condition()
        self._packets: list[tuple[float, av.Packet[Any]]] = []
        self._bytes = 0
        self._decoder: Decoder | None = None
        self.error = "no picture yet"  # Never FFmpeg's whole message, which quotes the address
        self.last_packet_at = float("-inf")

    def read(self, stop: Stop) -> None:
        """Reconnects for ever. A file starts again at its end."""
        back_off = BackOff(0.5, 5)
        while not stop.is_set():
            opened_at = time.monotonic()
            try:
                with self._open() as container:
                    self._queue_packets(container, stop)
            except (av.FFmpegError, OSError) as error:
                self.error = "no answer" if isinstance(error, av.ExitError) else str(error.strerror)
            if self.last_packet_at > opened_at + 1:
                back_off.reset()
            else:
                stop.wait(back_off.next())

    def newest(self, timeout: float) -> Frame | None:
        """A frame that was not given out before. For one thread only."""
        with self._arrival:
            self._arrival.wait_for(lambda: self._packets, timeout)
            packets, decoder = self._packets, self._decoder
            self._packets, self._bytes = [], 0
        if decoder is None:
            return None
        picture = None
        for _, packet in packets:
            try:
                picture = next(reversed(decoder.decode(packet)), picture)
            except av.FFmpegError as error:  # The next keyframe mends a damaged packet.
                self.error = f"its video cannot be decoded: {error.strerror}"
        if picture is None:
            return None
        try:
            pixels = decoder.pixels(picture)
        except av.FFmpegError as error:
            self.error = f"its colours cannot be converted: {error.strerror}"
            return None
        return Frame(packets[-1][0], pixels)

    def _open(self) -> InputContainer:
        if "://" in self._address:
            return av.open(
                self._address,
                "r",
                options=_NETWORK_OPTIONS,
                timeout=(_OPEN_SECONDS, _READ_SECONDS),
                metadata_errors="replace",
            )
        if self._address.startswith("/dev/"):
            return av.open(self._address, "r", format="v4l2")
        return av.open(f"file:{self._address}", "r", metadata_errors="replace")

    def _queue_packets(self, container: InputContainer, stop: Stop) -> None:
        video = next(iter(container.streams.video), None)
        if video is None or video.codec_context is None:
            self.error = "it sends no video that FFmpeg can decode"
            return
        with self._arrival:
            self._packets, self._bytes, self._decoder = [], 0, Decoder(video, threads=1)
        is_file = not ("://" in self._address or self._address.startswith("/dev/"))
        is_recorded = is_file or bool(container.duration) or container.format.name == "hls"
        pace = _Pace(1 / float(video.guessed_rate or 25))
        self.error = "it is connected, but sends no frames"
        for packet in container.demux(video):
            if stop.wait(pace.delay(packet) if is_recorded and packet.size else 0):
                return
            if packet.size:
                self._queue(packet)
        self.error = "the stream ended"

    def _queue(self, packet: "av.Packet[Any]") -> None:
        now = time.monotonic()
        with self._arrival:
            if self._packets and packet.is_keyframe:
                # In Motion JPEG every packet is a keyframe, so only the analysed ones are decoded.
                is_late = now - self._packets[0][0] > _BACKLOG_SECONDS
                if is_late or (len(self._packets) == 1 and self._packets[0][1].is_keyframe):
                    self._packets, self._bytes = [], 0
            if self._bytes > _MAX_BACKLOG_BYTES:
                self._packets, self._bytes = [], 0
            self._packets.append((now, packet))
            self._bytes += packet.size
            self.last_packet_at = now
            self._arrival.notify()


class _Pace:
    """Plays a recording at its own speed."""

    def __init__(self, frame_seconds: float) -> None:
        self._frame_seconds = frame_seconds
        self._stamp: float | None = None
        self._due = time.monotonic()

    def delay(self, packet: "av.Packet[Any]") -> float:
        stamp = None if packet.dts is None else float(packet.dts * packet.time_base)
        step = 0.0 if stamp is None or self._stamp is None else stamp - self._stamp
        self._stamp = stamp
        self._due += step if 0 < step < _MAX_PAUSE_SECONDS else self._frame_seconds
        return max(self._due - time.monotonic(), 0)
