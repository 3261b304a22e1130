"""Checks that each model can learn a few real images by heart, and prints a table.

    python benchmarks/overfit.py DATA [MODEL...]

Each model is trained from scratch at a quarter of its width, exported, and scored as shipped on the
images that it trained on. Exits with 1 unless every mAP50 reaches 0.9. That shows that assignment,
loss, decoding and export agree with each other; it says nothing about accuracy on other images.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from minefire.core.boxes import box_iou
from minefire.core.bundle import Postprocessing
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
    """Training and inference shrink a JPEG differently, and a model that learns by heart notices."""
    path = folder / f"{sample.sha256}.png"
    cv2.imwrite(str(path), resize_long_side(read_image(sample.path), IMAGE_SIZE))
    boxes = sample.boxes * IMAGE_SIZE / sample.width
    return replace(sample, path=path, width=IMAGE_SIZE, height=IMAGE_SIZE, boxes=boxes)


def few_images(data: Path, folder: Path) -> Dataset:
    """Images from as many scenes, serving as both `train` and `val`."""
    whole = load_dataset(data)
    shuffled = sorted(filter(is_suitable, whole.split("train")), key=lambda sample: sample.sha256)
    chosen = list({sample.scene: sample for sample in shuffled}.values())[:IMAGES]
    if len(chosen) < IMAGES:
        sys.exit(f"{data}: needs {IMAGES} square training images with boxes, from different scenes.")
    chosen = [shrunk(sample, folder) for sample in chosen]
    return Dataset(whole.classes, (*chosen, *(replace(sample, split="val") for sample in chosen)))


def small_recipe(name: str) -> Recipe:
    has_switch = "narrow_backbone" in CATALOGUE[name].recipe.switches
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


def main(folder: Path) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="*", default=list(CATALOGUE))
    arguments = parser.parse_args()

    dataset = few_images(arguments.data, folder)
    print(f"{IMAGES} images with {sum(len(sample.boxes) for sample in dataset.split('train'))} boxes\n")
    print("| Model | mAP50 | mAP50-95 | Exported as | CPU seconds |\n|---|---|---|---|---|")
    worst = 1.0
    for name in arguments.models:
        began = time.process_time()
        scores, precisions = overfit(name, dataset)
        figures = f"{scores.map50:.3f} | {scores.map50_95:.3f} | {', '.join(precisions)}"
        print(f"| `{name}` | {figures} | {time.process_time() - began:.0f} |", flush=True)
        worst = min(worst, scores.map50)
    return int(worst < LEAST_MAP50)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as images:
        sys.exit(main(Path(images)))
