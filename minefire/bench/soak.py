"""Runs a real node for a long time while its cameras, broker and disk fail in turn."""

import logging
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import cycle, islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from minefire.bench.inputs import write_camera_clip
from minefire.bench.node_load import MAX_P99_MS, MIN_FPS, Load, Metrics, RunningNode
from minefire.bench.site import Site, full_disk, require_programs
from minefire.core.bundle import verify_bundle
from minefire.edge.cameras.coverage import SILENCE_SECONDS
from minefire.edge.events.database import Database
from minefire.edge.events.event import Event, Query

log = logging.getLogger(__name__)

MAX_MEGABYTES, MAX_GROWTH_AN_HOUR = 900, 30
_SAMPLE_SECONDS = 0.5
MAX_GAP_SECONDS = SILENCE_SECONDS + 2 * _SAMPLE_SECONDS  # A sample may fall late at each end.
_BROKEN_SECONDS, _MENDED_SECONDS, _STOP_SECONDS = 15, 20, 60
_FAILURES = ("camera off", "camera hung", "broker off", "disk full", "network down", "broker hung")


def silent_gaps(samples: Sequence[Metrics], camera: str) -> list[float]:
    """The seconds of each stretch in which the camera was neither analysed nor shown as a fault.

    Time in which the node did not answer counts too.
    """
    frames, watching = ("minefire_frames_total", camera), ("minefire_camera_watching", camera)
    gaps, start = [], samples[0]["seconds",]
    for before, sample in pairwise(samples):
        if sample[frames] > before[frames] or not sample[watching] or sample is samples[-1]:
            gaps.append(sample["seconds",] - start)
            start = sample["seconds",]
    return gaps


@dataclass(frozen=True)
class Soak:
    """The result of a run. `events` are those on the node's disk, and `received` the ids from the broker."""

    load: Load
    cameras: Sequence[str]
    failures: Counter[str]
    events: Sequence[Event]
    received: set[str]

    @property
    def gaps(self) -> list[float]:
        return [gap for camera in self.cameras for gap in silent_gaps(self.load.samples, camera)]

    @property
    def minutes(self) -> Any:
        seconds = np.array([sample["seconds",] for sample in self.load.samples])
        return (seconds - seconds[0]) / 60

    @property
    def growth(self) -> float:
        """Megabytes an hour, fitted to the second half."""
        half = len(self.load.samples) // 2
        return float(np.polyfit(self.minutes[half:] / 60, self.load.megabytes[half:], 1)[0])

    def targets(self) -> dict[str, bool]:
        stored = {event.id for event in self.events}
        return {
            f"no silent gap over {MAX_GAP_SECONDS:g} s": max(self.gaps) <= MAX_GAP_SECONDS,
            "every event is on the disk and reached the broker": bool(stored) and stored == self.received,
            f"p99 within {MAX_P99_MS} ms": self.load.decision_ms(0.99) <= MAX_P99_MS,
            f"under {MAX_MEGABYTES} MB": max(self.load.megabytes) < MAX_MEGABYTES,
            f"growth under {MAX_GROWTH_AN_HOUR} MB an hour": self.growth < MAX_GROWTH_AN_HOUR,
        } | ({} if self.failures else {f"at least {MIN_FPS} fps": self.load.fps >= MIN_FPS})

    def describe(self) -> str:
        load, stored = self.load, {event.id for event in self.events}
        watched = [
            sample["minefire_camera_watching", name] for sample in load.samples for name in self.cameras
        ]
        memory = [f"{part.mean():.0f}" for part in np.array_split(load.megabytes, 6)]

        def counted(counts: Counter[Any]) -> str:
            return ", ".join(f"{count} {name}" for name, count in counts.items()) or "none"

        def started(type: str) -> str:
            return counted(Counter(event.label for event in self.events if event.type == type))

        return "\n".join(
            [
                f"{load.cameras} RTSP cameras for {self.minutes[-1]:.1f} minutes",
                f"Failures:     {counted(self.failures)}",
                f"Analysed:     {load.fps:.2f} fps a camera, watched {np.mean(watched):.1%} of the time",
                f"Silent gaps:  {sum(gap > MAX_GAP_SECONDS for gap in self.gaps)}; "
                f"at most {max(self.gaps):.1f} s passed with neither a frame nor a fault",
                f"Events:       {len(stored)} on the disk, {len(stored - self.received)} not at the broker, "
                f"{len(self.received - stored)} only at the broker",
                f"Alarms:       {started('alarm_started')}",
                f"Faults:       {started('fault_started')}",
                f"Warnings:     {started('warning_started')}",
                f"To decision:  median within {load.decision_ms(0.5):.0f} ms, "
                f"p99 within {load.decision_ms(0.99):.0f} ms",
                f"Processor:    {load.cores:.2f} cores, {load.decoding_share:.0%} of it decoding",
                f"Memory:       {', '.join(memory)} MB in each sixth, peak {max(load.megabytes):.0f} MB, "
                f"{self.growth:+.0f} MB an hour in the second half",
                *(f"{'met' if is_met else 'MISSED'}: {target}" for target, is_met in self.targets().items()),
            ]
        )


def run_soak(bundle: Path, videos: Sequence[Path], cameras: int, seconds: float, with_failures: bool) -> Soak:
    verify_bundle(bundle)
    require_programs()
    with tempfile.TemporaryDirectory(prefix="minefire-bench-") as scratch, ExitStack() as stack:
        folder = Path(scratch)
        clips = {folder / f"{index}.mp4": video for index, video in enumerate(videos or [None])}
        log.info("Encoding the cameras' clips.")
        for clip, video in clips.items():
            write_camera_clip(video, clip)
        site = Site(folder, stack, list(clips), cameras)
        node = RunningNode(folder, stack, model=bundle.resolve(), cameras=site.sources, mqtt=site.broker_url)
        samples = [node.wait_for(lambda metrics: metrics["minefire_watching",], "watch every camera")]
        turns = int(seconds // (_BROKEN_SECONDS + _MENDED_SECONDS)) if with_failures else 0
        failures, end = list(islice(cycle(_FAILURES), turns)), time.monotonic() + seconds
        stop, pool = threading.Event(), stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(stop.set)
        breaking = pool.submit(_fail_in_turn, site, node.process.pid, failures, stop)
        while time.monotonic() < end or not breaking.done():
            time.sleep(_SAMPLE_SECONDS)
            samples.extend(filter(None, [node.metrics()]))
        breaking.result()
        samples.append(node.wait_for(bool, "answer"))
        node.process.terminate()
        node.process.wait(_STOP_SECONDS)
        time.sleep(1)  # For the last event's way from the broker
        events = [record.event for record in Database(folder / "state" / "events.db").find(Query(), [])]
    return Soak(Load(cameras, samples), list(site.sources), Counter(failures), events, site.received)


def _fail_in_turn(site: Site, node_pid: int, failures: Sequence[str], stop: threading.Event) -> None:
    for turn, failure in enumerate(failures):
        log.info("Failure %d of %d: %s.", turn + 1, len(failures), failure)
        with ExitStack() as broken:
            if failure == "network down":
                broken.enter_context(site.network_down())
            else:  # A camera fails with the broker and the disk too, so that there are events to lose.
                camera = site.cameras[turn % len(site.cameras)]
                broken.enter_context(camera.stopped(hung=failure == "camera hung"))
            if failure.startswith("broker"):
                broken.enter_context(site.broker.stopped(hung=failure == "broker hung"))
            if failure == "disk full":
                broken.enter_context(full_disk(node_pid))
            stop.wait(_BROKEN_SECONDS)
        if stop.wait(_MENDED_SECONDS):
            return
