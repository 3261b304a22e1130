"""The benchmarks' inputs, written to a scratch folder: Ultralytics rewrites the images that it reads."""

import json
import shutil
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from minefire.core.files import write_atomically
from minefire.core.images import Pixels, read_image
from minefire.data.dataset import Sample
from minefire.data.demo.clips import demo_clip
from minefire.video.reader import read_frames

FRAME_SIZE = (1280, 720)
CAMERA_FPS = 15
_CLIP_SECONDS = 30


def copy_images(samples: Sequence[Sample], folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    copies = [folder / f"{index:06}{sample.path.suffix}" for index, sample in enumerate(samples)]
    for sample, copy in zip(samples, copies, strict=True):
        shutil.copyfile(sample.path, copy)
    return copies


def write_yolo_set(
    train: Sequence[Sample], val: Sequence[Sample], classes: Sequence[str], folder: Path
) -> Path:
    """Returns its YAML file."""
    for split, samples in (("train", train), ("val", val)):
        (folder / split / "labels").mkdir(parents=True)
        for sample, image in zip(samples, copy_images(samples, folder / split / "images"), strict=True):
            corners = sample.boxes.reshape(-1, 2, 2) / (sample.width, sample.height)
            rows = np.column_stack((sample.class_ids, corners.mean(1), corners[:, 1] - corners[:, 0]))
            np.savetxt(folder / split / "labels" / f"{image.stem}.txt", rows, "%g")
    description = {"path": str(folder), "train": "train/images", "val": "val/images", "names": list(classes)}
    write_atomically(folder / "data.yaml", json.dumps(description))
    return folder / "data.yaml"


def camera_frame(samples: Sequence[Sample]) -> Pixels:
    """A 720p frame with something to find, so that NMS has work."""
    sample = next(sample for sample in samples if len(sample.boxes))
    return np.asarray(cv2.resize(read_image(sample.path), FRAME_SIZE), np.uint8)


def write_camera_clip(video: Path | None, path: Path, height: int = FRAME_SIZE[1]) -> None:
    """Encodes the start of `video`, or a generated fire, as a camera: H.264, 15 fps, 2 Mbit/s at 720p."""
    size = (2 * round(height * 8 / 9), height)
    clip = read_frames(video, CAMERA_FPS) if video else demo_clip("fire", _CLIP_SECONDS, CAMERA_FPS)
    frames = (np.asarray(timed[1]) for timed in clip)
    with av.open(str(path), "w") as container:
        options = {"preset": "veryfast", "g": str(2 * CAMERA_FPS), "bf": "0"}
        stream = container.add_stream("libx264", CAMERA_FPS, options)
        (stream.width, stream.height), stream.bit_rate = size, round(2e6 * (height / FRAME_SIZE[1]) ** 2)
        for frame in islice(frames, _CLIP_SECONDS * CAMERA_FPS):
            pixels = np.asarray(cv2.resize(frame, size), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="bgr24")))
        container.mux(stream.encode())
