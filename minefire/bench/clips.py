"""Makes clips for `minefire evaluate --clips`: generated lights, and altered or still real footage."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from minefire.core.images import Pixels, read_image
from minefire.core.letterbox import resize_long_side
from minefire.core.progress import progress
from minefire.data.demo.clips import LIGHT_KINDS, ClipKind, demo_clip
from minefire.runtime.recording import write_video
from minefire.runtime.replay import ANALYSIS_FPS
from minefire.synthetic.scene import add_sensor_noise
from minefire.video.reader import read_frames

Frames = Iterator[tuple[float, Pixels]]
Change = Callable[[float, Pixels], np.ndarray]

SECONDS, CRF = 15, 23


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
    yield from (frame[:2] for frame in demo_clip(kind, SECONDS, ANALYSIS_FPS, seed, background))


def write_clips(out: Path, data: Path | None) -> list[Path]:
    """Writes the clips that `out` lacks, as GROUP/KIND/NAME.mp4, and returns the groups' folders.

    `data` holds `videos/KIND-NAME.mp4` and `fire-bench/`. Without it there are only lights on roadways.
    """
    clips = [
        (f"lights/calm/{kind}-{seed}-roadway", generated(kind, seed, None), CRF)
        for kind in LIGHT_KINDS
        for seed in range(8)
    ]
    if data:
        clips += [*_from_videos(data / "videos"), *_from_images(data / "fire-bench" / "val")]
    for name, frames, crf in progress(clips, "Writing clips"):
        if not (path := out / f"{name}.mp4").exists():
            write_video(path, frames, crf)
    return sorted({out / name.split("/")[0] for name, _, _ in clips})


def _from_videos(folder: Path) -> Iterator[tuple[str, Frames, int]]:
    for video in sorted(folder.glob("*.mp4")):
        kind = video.stem.split("-")[0]
        name = f"altered/{kind}/{video.stem}"
        yield from ((f"{name}-{how}", altered(video, change), CRF) for how, change in CHANGES.items())
        yield f"{name}-compressed", read_frames(video, 10), 38
        yield f"{name}-2-fps", read_frames(video, 2), CRF
        for start in (5, 10, 20) if kind == "fire" else ():
            later = islice(read_frames(video, ANALYSIS_FPS), round(start * ANALYSIS_FPS), None)
            yield f"{name}-from-{start}-s", later, CRF


def _from_images(folder: Path) -> Iterator[tuple[str, Frames, int]]:
    images = sorted((folder / "images").iterdir())
    empty = [image for image in images if not (folder / "labels" / f"{image.stem}.txt").read_text().strip()]
    for image in [image for image in images if image not in empty][::5]:
        yield f"stills/fire/{image.stem}", held(image, shaken=False), CRF
    for index, image in enumerate(empty):
        yield f"stills/calm/{image.stem}", held(image, shaken=index % 2 == 1), CRF
    for seed, image in enumerate(empty[::4]):
        for kind in ("fire", "smoke"):
            yield f"generated/{kind}/{kind}-{seed}", generated(kind, seed, image), CRF
        for kind in LIGHT_KINDS:
            yield f"lights/calm/{kind}-{seed}-real", generated(kind, seed, image), CRF
