"""Checks that each model can overfit a few real images: that assignment, loss, decoding and export agree.

Each is trained from scratch at a quarter of its width, exported, and scored on the images that it trained on.
"""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from minefire.core.boxes import box_iou
from minefire.core.bundle import Postprocessing
from minefire.core.errors import MinefireError
from minefire.core.images import read_image
from minefire.core.letterbox import resize_long_side
from minefire.data.dataset import Dataset, Sample
from minefire.data.prepare import load_dataset
from minefire.evaluation.images import evaluate
from minefire.export.bundle import export_bundle
from minefire.metrics.scoring import Scores
from minefire.models.catalogue import CATALOGUE, recipe_for
from minefire.models.recipe import Augmentation, Recipe
from minefire.runtime.detector import Detector
from minefire.training.trainer import train

IMAGES, IMAGE_SIZE, STEPS, LEAST_MAP50 = 6, 128, 150, 0.9
FINEST_CELL = 8
MORE_STEPS = {"efficientdet": 250}  # At this width its head has only 16 channels.


def is_suitable(sample: Sample) -> bool:
    """Square, so that training and inference frame it alike, and with boxes that can all be found."""
    if sample.width != sample.height or len(sample.boxes) == 0:
        return False
    sides = (sample.boxes[:, 2:] - sample.boxes[:, :2]) * IMAGE_SIZE / sample.width
    overlaps = np.triu(box_iou(sample.boxes, sample.boxes), 1)
    return bool(sides.min() >= FINEST_CELL and overlaps.max() < Postprocessing().nms_iou)


def shrunk(sample: Sample, folder: Path) -> Sample:
    """Training and inference shrink a JPEG differently, and an overfitted model notices."""
    path = folder / f"{sample.sha256}.png"
    cv2.imwrite(str(path), resize_long_side(read_image(sample.path), IMAGE_SIZE))
    boxes = (sample.boxes * IMAGE_SIZE / sample.width).astype(np.float32)
    return replace(sample, path=path, width=IMAGE_SIZE, height=IMAGE_SIZE, boxes=boxes)


def few_images(data: Path, folder: Path) -> Dataset:
    """Images from as many scenes, serving as both `train` and `val`."""
    whole = load_dataset(data)
    shuffled = sorted(filter(is_suitable, whole.split("train")), key=lambda sample: sample.sha256)
    chosen = list({sample.scene: sample for sample in shuffled}.values())[:IMAGES]
    if len(chosen) < IMAGES:
        raise MinefireError(
            f"{data}: needs {IMAGES} square training images with boxes, from different scenes."
        )
    chosen = [shrunk(sample, folder) for sample in chosen]
    return Dataset(whole.classes, (*chosen, *(replace(sample, split="val") for sample in chosen)))


def small_recipe(name: str) -> Recipe:
    has_switch = "narrow_backbone" in recipe_for(name).switches
    steps = MORE_STEPS.get(name, STEPS)
    return recipe_for(
        name,
        width=0.25,
        switches={"narrow_backbone": True} if has_switch else {},
        weights="scratch",
        image_size=IMAGE_SIZE,
        batch_size=IMAGES,
        epochs=steps,
        patience=steps,
        optimizer="muon",
        learning_rate=5e-3,
        momentum=0.9,
        weight_decay=0,
        schedule="linear",
        augmentation=dict.fromkeys(Augmentation.model_fields, 0),
    )


def overfit(name: str, dataset: Dataset) -> tuple[Scores, list[str]]:
    """The FP32 export's scores, and the precisions that the exporter accepted."""
    with tempfile.TemporaryDirectory() as scratch:
        trained = train(small_recipe(name), dataset, Path(scratch, "checkpoints"))
        manifest = export_bundle(trained, dataset, Path(scratch, "bundle"))
        detector = Detector.load(Path(scratch, "bundle"), precision="fp32")
        return evaluate(detector, dataset.split("val")).scores, list(manifest.precisions)


def check_overfitting(data: Path, models: Sequence[str]) -> bool:
    """Prints a table, and returns whether every model passed. No `models` means all."""
    with tempfile.TemporaryDirectory() as images:
        dataset, worst = few_images(data, Path(images)), 1.0
        print(f"{IMAGES} images with {sum(len(sample.boxes) for sample in dataset.split('train'))} boxes\n")
        print("| Model | mAP50 | mAP50-95 | Exported as | CPU seconds |\n|---|---|---|---|---|")
        for name in models or CATALOGUE:
            began = time.process_time()
            scores, precisions = overfit(name, dataset)
            cells = f"{scores.map50:.3f} | {scores.map50_95:.3f} | {', '.join(precisions)}"
            print(f"| `{name}` | {cells} | {time.process_time() - began:.0f} |", flush=True)
            worst = min(worst, scores.map50 or 0)
    return worst >= LEAST_MAP50
