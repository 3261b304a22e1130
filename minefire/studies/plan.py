"""Turns a study's tables and settings into the recipes to train. Needs no PyTorch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from minefire.core.errors import MinefireError
from minefire.models.catalogue import recipe_for
from minefire.models.recipe import Recipe
from minefire.studies.settings import StudySettings
from minefire.studies.tables import SWITCHED, Study, row_names

# The switches that the tables are about. Settings cannot move them, or a row's label would be wrong.
_STUDIED = {"neck", "pp_lcnet"}.union(*(switches for _, switches in SWITCHED.values()))


class Variant(NamedTuple):
    """One row with one seed."""

    row: str
    recipe: Recipe

    @property
    def name(self) -> str:
        return f"{self.row}-seed-{self.recipe.seed}"


def variants(study: Study, settings: StudySettings) -> list[Variant]:
    """Seed by seed, so that a study that is cut short has whole tables."""
    return [
        Variant(row, _scaled_recipe(row, settings, seed))
        for seed in settings.seeds
        for row in row_names(study)
        if row not in settings.untrained
    ]


def full_size_recipe(row: str) -> Recipe:
    model, switches = SWITCHED.get(row, (row, {}))
    return recipe_for(model, switches=switches)


def _scaled_recipe(row: str, settings: StudySettings, seed: int) -> Recipe:
    full = full_size_recipe(row)
    model, switches = full.model, {name: value for name, value in full.switches.items() if name in _STUDIED}
    changes = _merged(settings.recipe, settings.models.get(model, {}))
    if "seed" in changes:
        raise MinefireError("studies: a recipe cannot set `seed`. List the seeds under `seeds`.")
    return recipe_for(model, **_merged(changes, {"switches": switches, "seed": seed}))


def _merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**under, **over}
    for key in under.keys() & over.keys():
        if isinstance(under[key], dict) and isinstance(over[key], dict):
            merged[key] = under[key] | over[key]
    return merged
