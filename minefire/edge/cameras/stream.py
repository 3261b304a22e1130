"""One camera's packets, and the newest frame in them.

Reading and decoding are apart. The reader only queues compressed packets, so it never falls behind the
camera. Whoever asks for a frame decodes them, and only the last picture is converted to pixels.
"""

import math
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from minefire.core.images import Pixels
from minefire.edge.settings import CameraSettings
from minefire.edge.workers import BackOff, Stop
from minefire.video import live
from minefire.video.decoding import Decoder, video_streams

MAX_LAG_SECONDS = 3.0  # An older frame is not fresh. A stream that stays this far behind is opened again.
MAX_KEY_FRAME_SECONDS = 30.0  # How long a camera's first key frame is waited for
_CATCH_UP_SECONDS = 1.0  # What a stream is given to make up its lag by itself, as after a short outage
_BACKLOG_SECONDS = 1.0  # A key frame replaces packets that have waited this long.
_MAX_BACKLOG_BYTES = 32 << 20


@dataclass(frozen=True, eq=False)
class Frame:
    """A decoded picture, which reached the node `lag` seconds late."""

    arrived: float  # On the monotonic clock
    lag: float
    pixels: Pixels


class _Queued(NamedTuple):
    packet: "av.Packet[Any]"
    arrived: float
    lag: float
    is_repeat: bool


class Stream:
    """One thread runs `read`, and one other calls `newest`. Times are on the monotonic clock."""

    def __init__(self, settings: CameraSettings) -> None:
        self._settings, self._address = settings, settings.address()
        self._arrival = threading.Condition()
        self._packets: list[_Queued] = []
        self._bytes = 0
        self._decoder: Decoder | None = None
        self._repeats = live.Repeats()
        self._key_frame_wait = (-math.inf, -math.inf)  # The first and last packets before a key frame
        self.error = "no picture yet"
        self.is_down = False  # The last connection failed or ended, and no packet has come since.
        self.last_packet_at = self.repeated_at = self.fell_behind_at = -math.inf

    def read(self, stop: Stop) -> None:
        """Reconnects for ever. A file starts again at its end, and a snapshot address is polled at `fps`."""
        back_off, settings = BackOff(0.5, 5), self._settings
        while not stop.is_set():
            opened_at, was_snapshot = time.monotonic(), False
            try:
                with live.open_camera(self._address, settings.ca_file, settings.verify) as container:
                    self._queue_packets(container, stop)
                    was_snapshot = live.is_picture(container) and self.last_packet_at >= opened_at
            except (av.FFmpegError, OSError) as error:
                self.error = live.describe_failure(error, self._address)
            self.is_down = not was_snapshot
            if was_snapshot or self.last_packet_at > max(opened_at + 1, self.repeated_at):
                back_off.reset()
                stop.wait(max(opened_at + 1 / settings.fps - time.monotonic(), 0))
            else:
                stop.wait(back_off.next())

    def newest(self, timeout: float) -> Frame | None:
        """A frame that was not given out before."""
        with self._arrival:
            self._arrival.wait_for(lambda: self._packets, timeout)
            packets, decoder = self._packets, self._decoder
            self._packets, self._bytes = [], 0
        if decoder is None:
            return None
        picture = None
        for queued in packets:
            try:
                picture = next(reversed(decoder.decode(queued.packet)), picture)
            except av.FFmpegError as error:  # The next key frame mends a damaged packet.
                self.error = f"its video cannot be decoded: {error.strerror}"
        if picture is None or packets[-1].is_repeat:
            return None
        try:
            return Frame(packets[-1].arrived, packets[-1].lag, decoder.pixels(picture))
        except av.FFmpegError as error:
            self.error = f"its colours cannot be converted: {error.strerror}"
            return None

    def key_frame_wait(self, now: float) -> float:
        """For how long packets have been coming that cannot be decoded before a key frame, or 0."""
        first, last = self._key_frame_wait
        return now - first if now - last < MAX_LAG_SECONDS else 0.0

    def _queue_packets(self, container: InputContainer, stop: Stop) -> None:
        if not (streams := video_streams(container)):
            self.error = "it sends no video that FFmpeg can decode"
            return
        decoder = Decoder(streams[0], threads=1)  # Cameras already run side by side, and threads add delay.
        is_snapshot, has_key_frame = live.is_picture(container), False
        self._repeats.start_connection()
        self.error, opened_at, late_since = "it is connected, but sends no frames", time.monotonic(), math.inf
        with closing(live.read_packets(container, streams[0], self._address, stop)) as packets:
            for packet, lag in packets:
                now = time.monotonic()
                late_since = min(late_since, now) if lag > MAX_LAG_SECONDS else math.inf
                if now - late_since > _CATCH_UP_SECONDS:
                    self.error, self.fell_behind_at = f"it fell {lag:.0f} s behind", now
                    return
                if not (has_key_frame := has_key_frame or packet.is_keyframe):
                    self._key_frame_wait = (opened_at, now)
                if is_repeat := "://" in self._address and self._repeats.is_repeat(packet, is_snapshot):
                    self.repeated_at = now
                self._queue(_Queued(packet, now, lag, is_repeat), decoder)
        self.error = "the stream ended"

    def _queue(self, queued: _Queued, decoder: Decoder) -> None:
        with self._arrival:
            waiting = self._packets
            # In Motion JPEG every packet is a key frame, so only the analysed ones are decoded.
            is_replaced = (waiting and queued.packet.is_keyframe) and (
                queued.arrived - waiting[0].arrived > _BACKLOG_SECONDS
                or (len(waiting) == 1 and waiting[0].packet.is_keyframe)
            )
            if is_replaced or decoder is not self._decoder or self._bytes > _MAX_BACKLOG_BYTES:
                self._packets, self._bytes, self._decoder = [], 0, decoder
            self._packets.append(queued)
            self._bytes += queued.packet.size
            self.last_packet_at, self.is_down = queued.arrived, False
            self._arrival.notify()
