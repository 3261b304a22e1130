"""Every model by name, with its default recipe. Reading it does not import PyTorch."""

from typing import Any

from minefire.core.errors import MinefireError
from minefire.core.settings import validated
from minefire.models.catalogue_papers import PAPER_MODELS
from minefire.models.catalogue_peers import PEERS
from minefire.models.entry import Entry
from minefire.models.recipe import Augmentation, Recipe

NANO = Entry(
    "nano",
    Recipe(
        model="minefire-nano",
        image_size=320,
        weights="timm/mobilenetv4_conv_small.e2400_r224_in1k",
        epochs=100,
        batch_size=16,
        optimizer="muon",
        learning_rate=3e-3,
        backbone_rate=0.15,
        weight_decay=0.05,
        schedule="linear",
        scene_balance=0.5,
        augmentation=Augmentation(
            mosaic=0.6,
            mixup=0,
            rotate_degrees=0,
            scale=0.3,
            stretch=0.25,
            background_crops=0.2,
            calm_scenes=0.7,
            decoy_lights=0.15,
        ),
    ),
)

CATALOGUE = {entry.recipe.model: entry for entry in (NANO, *PAPER_MODELS, *PEERS)}


def recipe_for(name: str, /, **overrides: Any) -> Recipe:
    """The model's default recipe with `overrides` on top. Nested settings are merged."""
    if name not in CATALOGUE:
        raise MinefireError(f"There is no model called {name!r}. Choose from: {', '.join(CATALOGUE)}.")
    defaults = CATALOGUE[name].recipe.model_dump()
    merged = {
        key: defaults[key] | value
        if isinstance(value, dict) and isinstance(defaults.get(key), dict)
        else value
        for key, value in overrides.items()
    }
    recipe = validated(Recipe, defaults | merged | {"model": name}, name)
    for switch, value in recipe.switches.items():
        if switch not in defaults["switches"]:
            known = ", ".join(defaults["switches"]) or "none"
            raise MinefireError(f"{name}: there is no switch called {switch!r}. Its switches: {known}.")
        if isinstance(defaults["switches"][switch], bool) and not isinstance(value, bool):
            raise MinefireError(f"{name}: the switch {switch!r} must be true or false.")
    return recipe
