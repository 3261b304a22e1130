"""The result of training, and its form on disk."""

import json
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load_file, save

from minefire.core.files import write_atomically
from minefire.core.formats import refuse_newer_format
from minefire.core.settings import validated
from minefire.models.detectors import build_model
from minefire.models.network import Network
from minefire.models.recipe import Recipe

FORMAT_VERSION = 1
WEIGHTS_NAME = "weights.safetensors"
RECORD_NAME = "training.json"


@dataclass(frozen=True)
class TrainedModel:
    """A trained network with its recipe, classes and history."""

    recipe: Recipe
    classes: tuple[str, ...]
    network: Network
    history: list[dict[str, float]]
    data_hash: str

    def save(self, folder: Path) -> None:
        weights = {
            name: tensor.cpu().contiguous().clone() for name, tensor in self.network.state_dict().items()
        }
        write_atomically(folder / WEIGHTS_NAME, save(weights))
        record = {
            "format_version": FORMAT_VERSION,
            "recipe": self.recipe.model_dump(),
            "classes": self.classes,
            "data_hash": self.data_hash,
            "history": self.history,
        }
        # Written last: it marks the folder as whole.
        write_atomically(folder / RECORD_NAME, json.dumps(record, indent=1))

    @classmethod
    def load(cls, folder: Path) -> "TrainedModel":
        path = folder / RECORD_NAME
        record = json.loads(path.read_bytes())
        refuse_newer_format(record["format_version"], FORMAT_VERSION, path)
        recipe, classes = validated(Recipe, record["recipe"], path), tuple(record["classes"])
        network = build_model(recipe, len(classes)).network
        network.load_state_dict(load_file(folder / WEIGHTS_NAME))
        return cls(recipe, classes, network.eval(), record["history"], record["data_hash"])
