"""How much a leaking split inflates mAP50: one run on a set's own split, and one split by scene."""

import tempfile
from dataclasses import replace
from pathlib import Path

from minefire.data.dataset import SPLITS, Dataset
from minefire.data.prepare import load_dataset, load_for_scoring
from minefire.evaluation.images import evaluate
from minefire.export.bundle import export_bundle
from minefire.models.catalogue import recipe_for
from minefire.runtime.detector import Detector
from minefire.training.trainer import train


def measure(name: str, dataset: Dataset, epochs: int, image_size: int) -> None:
    recipe = recipe_for("minefire-nano", epochs=epochs, image_size=image_size)
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch) / "bundle"
        export_bundle(train(recipe, dataset, Path(scratch) / "checkpoints"), dataset, bundle, ("fp32",))
        detector = Detector.load(bundle)
        print(f"{name}: {len(dataset.split('train'))} train images", flush=True)
        for split in SPLITS[1:]:
            samples = dataset.split(split)
            map50 = evaluate(detector, samples).scores.map50
            scenes = len({sample.scene for sample in samples})
            print(f"  {split}: mAP50 {map50:.3f} on {len(samples)} images of {scenes} scenes", flush=True)


def measure_leak(path: Path, names: dict[str, str], epochs: int, image_size: int) -> None:
    by_scene = load_dataset(path, class_map=names)
    parts = [load_for_scoring(path, by_scene.classes, split, class_map=names)[1] for split in SPLITS]
    published = replace(by_scene, samples=tuple(sample for part in parts for sample in part))
    measure("As published", published, epochs, image_size)
    measure("Split by scene", by_scene, epochs, image_size)
