"""Starts a candidate from the champion's weights.

The champion is deliberately no dependency in dvc.yaml, or each promotion would cause another training.
"""

import json
import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from minefire.core.errors import MinefireError
from minefire.core.files import atomic_file
from minefire.models.recipe import Recipe
from minefire.pipeline.lineage import open_registry
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import SCRATCH
from minefire.registry.aliases import CHAMPION
from minefire.registry.store import Registry
from minefire.registry.tracking import TRAINING_PATH
from minefire.training.trained import RECORD_NAME, WEIGHTS_NAME

log = logging.getLogger(__name__)

_SHAPE = {"model", "width", "switches"}


def from_champion(recipe: Recipe, params: Params) -> tuple[Recipe, str | None]:
    """The recipe with the champion's weights, and their run. Unchanged if they would not fit it."""
    with open_registry(params) as registry, TemporaryDirectory() as scratch:
        champion = registry.find(CHAMPION)
        if champion and champion.tags.get("model") == recipe.model:
            record = json.loads(_download(registry, champion.run_id, RECORD_NAME, scratch).read_bytes())
            same_shape = recipe.model_dump(include=_SHAPE).items() <= record["recipe"].items()
            if same_shape and tuple(record["classes"]) == params.data.classes:
                weights = SCRATCH / "weights" / f"{champion.run_id}.safetensors"
                fetch_weights(registry, champion.run_id, weights)
                log.info("%s starts from the champion, version %d.", recipe.model, champion.number)
                return recipe.model_copy(update={"weights": str(weights)}), champion.run_id
    log.info("No champion has the shape of %s, so it starts from `%s`.", recipe.model, recipe.weights)
    return recipe, None


def fetch_weights(registry: Registry, run_id: str, file: Path) -> None:
    if not file.exists():
        with TemporaryDirectory() as scratch, atomic_file(file) as partial:
            shutil.move(_download(registry, run_id, WEIGHTS_NAME, scratch), partial)


def _download(registry: Registry, run_id: str, name: str, folder: str) -> Path:
    if not registry.artifacts(run_id).list_artifacts(TRAINING_PATH):
        raise MinefireError(
            f"The champion's run in MLflow, {run_id}, holds no training weights. "
            "Set training.from_champion to false."
        )
    return Path(registry.artifacts(run_id).download_artifacts(f"{TRAINING_PATH}/{name}", folder))
