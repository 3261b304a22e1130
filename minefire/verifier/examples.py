"""What the verifier learns from. Features are computed once, so every augmented copy is drawn in advance."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from minefire.alarms.regions import CROP_SIZE
from minefire.core.boxes import box_area
from minefire.core.images import Pixels, read_image
from minefire.core.letterbox import letterbox, resize_long_side
from minefire.data.clips import Clip
from minefire.data.dataset import Sample
from minefire.synthetic.overlays import random_plume
from minefire.training.augment.appearance import low_resolution, with_decoy_light
from minefire.training.augment.calm import paint_calm_scene
from minefire.training.augment.geometry import Example, background_crop, warp
from minefire.verifier.network import IMAGE_SIZE, VerifierNetwork
from minefire.video.reader import read_frames

WIDE = (IMAGE_SIZE, 168)  # Width and height of a 16:9 frame, once it is letterboxed
_DECOY_SHARE = 0.25
_NEGATIVE_SHARE = 0.3
_INSET_SHARE = 0.4
_CLOSE_UP_SHARE = 0.4
_FRAMES_PER_CLIP = 4


def read_example(sample: Sample) -> Example:
    pixels = read_image(sample.path, 2 * IMAGE_SIZE)
    boxes = sample.boxes * np.float32(pixels.shape[1] / sample.width)
    return Example(pixels, boxes, sample.class_ids, np.array(sample.labelled))


def letterboxed(example: Example) -> Example:
    """As the verifier will be given it."""
    frame = letterbox(example.pixels, IMAGE_SIZE, VerifierNetwork.size_multiple)
    return example._replace(pixels=frame.pixels, boxes=example.boxes * np.array(frame.scale * 2, np.float32))


def wide_view(example: Example, rng: Generator) -> Example:
    """A mirrored part of the image that fills a camera's frame."""
    size = np.array(example.pixels.shape[1::-1])
    scale = (WIDE / size).max() * rng.uniform(1, 1.3)
    left, top = rng.random(2) * (WIDE - scale * size)
    return warp(example, np.array([[-scale, 0, WIDE[0] - left], [0, scale, top]]), *WIDE)


def inset(example: Example, background: Example, rng: Generator) -> Example:
    """Blends a small copy of the image into a `WIDE` background without fire, as a distant fire would be."""
    size = np.array(example.pixels.shape[1::-1])
    width, height = np.maximum(size * (WIDE / size).min() * rng.uniform(0.4, 1), 8).astype(int).tolist()
    left, top = (int(rng.integers(room + 1)) for room in (WIDE[0] - width, WIDE[1] - height))
    small = cv2.resize(example.pixels, (width, height), interpolation=cv2.INTER_AREA)
    opacity = cv2.blur(np.pad(np.ones((height - 6, width - 6), np.float32), 3), (7, 7))
    pixels, window = background.pixels.copy(), np.s_[top : top + height, left : left + width]
    pixels[window] = cv2.blendLinear(small, pixels[window], opacity, 1 - opacity)
    boxes = example.boxes * np.tile((width, height) / size, 2) + (left, top, left, top)
    return Example(
        pixels, boxes.astype(np.float32), example.class_ids, example.labelled & background.labelled
    )


def close_up(example: Example, centre: np.ndarray, side: float, rng: Generator) -> Example:
    """A square of the image with this side, as blurred as a node's close look at a distant thing."""
    size = np.array(example.pixels.shape[1::-1])
    side = min(side, size.min())
    left, top = np.clip(centre + side * rng.uniform(-0.65, -0.35, 2), 0, size - side)
    crop = warp(example, np.array([[1, 0, -left], [0, 1, -top]]) * CROP_SIZE / side, CROP_SIZE, CROP_SIZE)
    return crop._replace(pixels=low_resolution(crop.pixels, rng))


def close_up_of_object(example: Example, rng: Generator) -> Example:
    """Of the smallest box, since a larger one would leave no room around it."""
    corners = example.boxes[box_area(example.boxes).argmin()].reshape(2, 2)
    return close_up(
        example, corners.mean(0), max(np.ptp(corners, axis=0).max(), 16) * rng.uniform(2.5, 5), rng
    )


def close_up_of_light(example: Example, rng: Generator) -> Example:
    """Of the place that is most like a flame in colour, which is where a node would look."""
    blue, _, red = cv2.split(example.pixels.astype(np.float32))
    centre = cv2.minMaxLoc(cv2.blur(2 * red - blue, (5, 5)))[3]
    return close_up(example, np.array(centre), max(red.shape) * rng.uniform(0.1, 0.3), rng)


def choose_samples(samples: Sequence[Sample], most: int) -> list[Sample]:
    """In the order of their hashes, which is random and hardly changes as images are added.

    Where there are too many, those that fooled an earlier model are the first to be kept.
    """
    chosen = sorted(samples, key=lambda sample: (not sample.false_alarm, sample.sha256))[:most]
    return sorted(chosen, key=lambda sample: sample.sha256)


def image_examples(samples: Sequence[Sample]) -> Iterator[Example]:
    """Each image as it is and once augmented, and for some a negative made of its background."""
    background = None
    for sample in samples:
        example, rng = read_example(sample), np.random.default_rng(int(sample.sha256[:16], 16))
        yield letterboxed(example)
        if rng.random() < _INSET_SHARE and background:
            changed = inset(example, background, rng)
        else:
            changed = wide_view(example, rng)
        yield with_decoy_light(changed, rng) if rng.random() < _DECOY_SHARE else changed
        if rng.random() < _NEGATIVE_SHARE and len((empty := background_crop(example, rng)).boxes) == 0:
            background = wide_view(empty, rng)
            if rng.random() < 0.5:
                background = background._replace(pixels=paint_calm_scene(background.pixels, rng))
            yield with_decoy_light(background, rng) if rng.random() < 0.5 else background
            yield close_up_of_light(with_decoy_light(background, rng), rng)
        if len(example.boxes) and rng.random() < _CLOSE_UP_SHARE:
            yield close_up_of_object(example, rng)


def calm_examples(clip: Clip, samples: Sequence[Sample], classes: Sequence[str]) -> Iterator[Example]:
    """A few frames of a calm clip, and each again with a fire or a generated plume set in.

    The frames alone would teach that a surveillance camera never shows a fire.
    """
    rng = np.random.default_rng(zlib.crc32(clip.path.name.encode()))
    burning = [sample for sample in samples if len(sample.boxes)]
    for index, frame in enumerate(_spaced_frames(clip.path)):
        calm = Example(
            frame, np.zeros((0, 4), np.float32), np.zeros(0, np.int64), np.ones(len(classes), bool)
        )
        yield letterboxed(calm)
        yield close_up_of_light(calm, rng)
        yield (burnt := inset(read_example(burning[rng.integers(len(burning))]), wide_view(calm, rng), rng))
        if index % 2:
            yield close_up_of_object(burnt, rng)
        if "smoke" in classes and index % 2 == 0:
            view = wide_view(calm, rng)
            if box := random_plume(view.pixels, rng).paint(view.pixels, 0):
                yield view._replace(
                    boxes=np.array([box], np.float32), class_ids=np.array([classes.index("smoke")])
                )


def _spaced_frames(video: Path) -> list[Pixels]:
    """Up to `_FRAMES_PER_CLIP`, evenly spaced, from a video of unknown length."""
    frames, stride = [], 1
    for index, (_, frame) in enumerate(read_frames(video, fps=1)):
        if index % stride == 0:
            frames.append(resize_long_side(frame, 2 * IMAGE_SIZE))
        if len(frames) == 2 * _FRAMES_PER_CLIP:
            frames, stride = frames[::2], 2 * stride
    return [
        frames[index] for index in np.unique(np.linspace(0, len(frames) - 1, _FRAMES_PER_CLIP).astype(int))
    ]
