"""Whole detectors: one module for each family, with a `build(recipe, num_classes)`."""

import importlib

from minefire.models.catalogue import CATALOGUE
from minefire.models.network import Model
from minefire.models.recipe import Recipe


def build_model(recipe: Recipe, num_classes: int) -> Model:
    """The weights are random until `load_starting_weights` or a checkpoint replaces them."""
    family = importlib.import_module(f"{__name__}.{CATALOGUE[recipe.model].family}")
    model: Model = family.build(recipe, num_classes)
    return model
