"""Replays real, altered and generated clips through the alarm logic, and prints a table.

    python benchmarks/alarm_clips.py BUNDLE DATA [--clips FOLDER]

DATA holds `videos/` and `fire-bench/`. Exits with 1 unless the dollhouse fire alarms within 5 s
and the two calm videos and every clip of lights stay quiet.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from minefire.core.images import Pixels, read_image
from minefire.core.letterbox import resize_long_side
from minefire.data.demo.clips import LIGHT_KINDS, ClipKind, demo_clip
from minefire.evaluation.clips import score_clip
from minefire.runtime.detector import Detector
from minefire.runtime.recording import write_video
from minefire.runtime.replay import ANALYSIS_FPS
from minefire.synthetic.scene import add_sensor_noise
from minefire.video.reader import read_frames

Frames = Iterator[tuple[float, Pixels]]
Change = Callable[[float, Pixels], np.ndarray]

SECONDS = 15
GROUPS = {
    "fire": "The dollhouse fire",
    "calm": "The two calm videos",
    "calm-lights": "Generated lights on real and generated backgrounds",
    "fire-altered": "The dollhouse fire, altered",
    "fire-generated": "Generated flames and smoke on real backgrounds",
    "calm-stills": "Photographs without fire, held still or shaken",
    "fire-stills": "Photographs of fire or smoke, held still",
    "calm-altered": "The calm videos, altered",
}


def shake(seconds: float, frame: Pixels) -> np.ndarray:
    """As if held in the hand."""
    height, width = frame.shape[:2]
    right, down, turn = np.sin(seconds * np.array([2.1, 3.3, 1.7])) + 0.3 * np.sin(
        seconds * np.array([9, 7, 11])
    )
    motion = cv2.getRotationMatrix2D((width / 2, height / 2), turn, 1.08)
    motion[:, 2] += (0.015 * width * right, 0.015 * height * down)
    return cv2.warpAffine(frame, motion, (width, height), borderMode=cv2.BORDER_REFLECT)


CHANGES: dict[str, Change] = {
    "flipped": lambda _, frame: cv2.flip(frame, 1),
    "cropped": lambda _, frame: frame[
        : len(frame) * 3 // 4, frame.shape[1] // 4 : frame.shape[1] * 3 // 4
    ].copy(),
    "darkened": lambda seconds, frame: add_sensor_noise(
        frame // 3, np.random.default_rng(int(seconds * 99)), 4
    ),
    "shrunk": lambda _, frame: resize_long_side(frame, 240),
    "shaken": shake,
    "grey": lambda _, frame: cv2.cvtColor(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR),
    "exposure": lambda seconds, frame: cv2.convertScaleAbs(frame, alpha=0.9 + 0.25 * np.sin(seconds * 1.5)),
}


def altered(video: Path, change: Change) -> Frames:
    return ((seconds, change(seconds, frame)) for seconds, frame in read_frames(video, ANALYSIS_FPS))


def held(image: Path, shaken: bool) -> Frames:
    pixels, rng = read_image(image), np.random.default_rng(0)
    for seconds in np.arange(0, SECONDS, 1 / ANALYSIS_FPS).tolist():
        yield seconds, add_sensor_noise(shake(seconds, pixels) if shaken else pixels, rng)


def generated(kind: ClipKind, seed: int, image: Path | None) -> Frames:
    background = None if image is None else read_image(image) // 2
    return (frame[:2] for frame in demo_clip(kind, SECONDS, ANALYSIS_FPS, seed, background))


def make_clips(data: Path, folder: Path) -> dict[str, list[Path]]:
    """Writes the clips that `folder` lacks, and returns every clip by group."""
    clips: dict[str, list[Path]] = {group: [] for group in GROUPS}

    def add(group: str, name: str, frames: Frames, crf: int = 23) -> None:
        clips[group].append(folder / group / f"{name}.mp4")
        if not clips[group][-1].exists():
            write_video(clips[group][-1], frames, crf)

    for video in sorted((data / "videos").glob("*.mp4")):
        group, read = video.stem.split("-")[0], partial(read_frames, video)
        clips[group].append(video)
        for name, change in CHANGES.items():
            add(f"{group}-altered", f"{video.stem}-{name}", altered(video, change))
        add(f"{group}-altered", f"{video.stem}-compressed", read(10), crf=38)
        add(f"{group}-altered", f"{video.stem}-2-fps", read(2))
        for start in (5, 10, 20) if group == "fire" else ():
            later = [frame for frame in read(ANALYSIS_FPS) if frame[0] >= start]
            add("fire-altered", f"{video.stem}-from-{start}-s", iter(later))

    val = data / "fire-bench" / "val"
    images = sorted((val / "images").iterdir())
    empty = [image for image in images if not (val / "labels" / f"{image.stem}.txt").read_text().strip()]
    for image in [image for image in images if image not in empty][::5]:
        add("fire-stills", image.stem, held(image, shaken=False))
    for index, image in enumerate(empty):
        add("calm-stills", image.stem, held(image, shaken=index % 2 == 1))
    for seed, image in enumerate(empty[::4]):
        for kind in ("fire", "smoke"):
            add("fire-generated", f"{kind}-{seed}", generated(kind, seed, image))
        for kind in LIGHT_KINDS:
            add("calm-lights", f"{kind}-{seed}-real", generated(kind, seed, image))
            add("calm-lights", f"{kind}-{seed}-roadway", generated(kind, seed, None))
    return clips


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--clips", type=Path, help="keep the clips here, and use them again")
    arguments = parser.parse_args()
    detector, passed = Detector.load(arguments.bundle, threads=1), True
    print("| Clips | Minutes | Alarmed | Seconds to alarm: median, worst |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for group, paths in make_clips(arguments.data, arguments.clips or Path(scratch)).items():
            scores = [score_clip(detector, path) for path in paths]
            delays = [score.seconds_to_alarm for score in scores if score.seconds_to_alarm is not None]
            timing = f"{statistics.median(delays):.1f}, {max(delays):.1f}" if delays else ""
            minutes = sum(score.seconds for score in scores) / 60
            print(
                f"| {GROUPS[group]} | {minutes:.1f} | {len(delays)} of {len(scores)} | {timing} |", flush=True
            )
            for score in scores:
                if bool(score.alarms) != group.startswith("fire"):
                    print(
                        f"{'false alarm' if score.alarms else 'missed'}: {score.path.name}", file=sys.stderr
                    )
            if group == "fire":
                passed &= bool(delays) and max(delays) <= 5
            elif group in ("calm", "calm-lights"):
                passed &= not delays
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
