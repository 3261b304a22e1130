"""A line of the model catalogue."""

from dataclasses import dataclass

from minefire.models.recipe import Recipe


@dataclass(frozen=True)
class Entry:
    family: str  # The module in `minefire.models` whose `build(recipe, num_classes)` makes it
    recipe: Recipe  # Its defaults; `recipe.switches` names every switch that it has
    note: str = ""  # Where it departs from its original
