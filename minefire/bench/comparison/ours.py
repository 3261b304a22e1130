"""The parts of minefire's side that need PyTorch, for a process of their own."""

from dataclasses import replace
from pathlib import Path

from minefire.core.images import Pixels
from minefire.data.dataset import Dataset, Sample
from minefire.export.bundle import export_bundle
from minefire.models.catalogue import recipe_for
from minefire.studies.speed import write_untrained_bundle
from minefire.training.trainer import train


def train_nano(dataset: Dataset, minutes: float, out: Path) -> list[dict[str, float]]:
    trained = train(recipe_for("minefire-nano", minutes=minutes), dataset, Path("checkpoints"))
    export_bundle(trained, dataset, out)
    return trained.history


def images_per_second(
    name: str, dataset: Dataset, samples: list[Sample], size: int, batch_size: int, epochs: int
) -> list[float]:
    switches = {"pgi": False} if name == "yolov9m" else {}
    recipe = recipe_for(name, switches=switches, image_size=size, batch_size=batch_size, epochs=epochs)
    trained = train(recipe, replace(dataset, samples=tuple(samples)), Path("checkpoints"))
    return [epoch["images_per_second"] for epoch in trained.history]


def untrained_bundle(name: str, classes: tuple[str, ...], frame: Pixels, out: Path) -> None:
    out.mkdir()
    write_untrained_bundle(recipe_for(name), classes, out, int8_frame=frame)
