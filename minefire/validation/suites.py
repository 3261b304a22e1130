"""The Great Expectations suites. Each expectation comes with what to do when it fails."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import great_expectations.expectations as gxe
import pandas as pd

from minefire.data.dataset import SPLITS
from minefire.validation.tables import Tables, box_column


class Rule(NamedTuple):
    """An expectation, with advice for when it fails."""

    title: str
    expectation: Any
    advice: str


class Suite(NamedTuple):
    """The rules for one table."""

    name: str
    table: pd.DataFrame
    rules: list[Rule]


def _between(column: str, low: float | None, high: float | None = None, **options: Any) -> Any:
    return gxe.ExpectColumnValuesToBeBetween(column=column, min_value=low, max_value=high, **options)


def _whole(name: str, table: pd.DataFrame, columns: Sequence[str], rules: list[Rule]) -> Suite:
    """Range checks skip nulls and pass on an empty table, so both are checked in their own right."""
    filled = gxe.ExpectTableRowCountToBeBetween(min_value=1)
    no_nulls = [
        Rule("No missing values", gxe.ExpectColumnValuesToNotBeNull(column=c), f"Some {name} have no {c}.")
        for c in columns
    ]
    return Suite(
        name, table, [Rule(f"There are {name}", filled, f"There are no usable {name}."), *no_nulls, *rules]
    )


def image_suite(tables: Tables) -> Suite:
    drafts = gxe.ExpectColumnValuesToBeInSet(column="held_out_draft", value_set=[False])
    in_split = gxe.ExpectColumnValuesToBeInSet(column="split", value_set=list(SPLITS))
    rules = [
        *(
            Rule("Images have pixels", _between(side, 1), f"An image has no {side}.")
            for side in ("width", "height")
        ),
        Rule("Each image has a split", in_split, "An image is in no split."),
        Rule("No scene is in two splits", _between("splits_of_scene", 1, 1), "A scene is in two splits."),
        Rule("No image is in two splits", _between("splits_of_sha256", 1, 1), "An image is in two splits."),
        Rule(
            "No draft is held out", drafts, "Model-labelled images are in val or test. Confirm their labels."
        ),
    ]
    return _whole("images", tables.images, ("split", "sha256", "brightness"), rules)


def box_suite(tables: Tables, classes: Sequence[str]) -> Suite:
    corners = ("x1", "y1", "x2", "y2")
    rules = [
        *(
            Rule("Boxes lie in their image", _between(c, 0, 1), "A box reaches outside its image.")
            for c in corners
        ),
        *(
            Rule("Boxes have an area", _between(side, 0, strict_min=True), f"A box has no {side}.")
            for side in ("width", "height")
        ),
        Rule("Classes are known", _between("class_id", 0, len(classes) - 1), "A box has an unknown class."),
    ]
    return _whole("boxes", tables.boxes, corners, rules)


def split_suite(tables: Tables, classes: Sequence[str]) -> Suite:
    def lacking(column: str) -> str:
        return " or ".join(tables.splits.split[tables.splits[column] == 0])

    more = "Add images from more cameras or videos"
    rules = [Rule("No split is empty", _between("images", 1), f"No image is in {lacking('images')}. {more}.")]
    for name in classes:
        advice = f"No {name} box is in {lacking(box_column(name))}. {more} that show it."
        if others := ",".join(other for other in classes if other != name):
            advice += (
                f" Or leave it out: say --classes {shlex.quote(others)}, or edit data.classes in params.yaml."
            )
        rules.append(Rule(f"Each split shows {name}", _between(box_column(name), 1), advice))
    return Suite("splits", tables.splits, rules)


def drift_suite(drift: Mapping[str, float], limit: float) -> Suite:
    rules = [
        Rule(
            f"Drift in {name}",
            _between(name, 0, limit),
            f"Drift in {name} since the last accepted version is {share:.0%}, over data.max_drift "
            f"({limit:.0%}). If the change is meant, run `minefire data accept`.",
        )
        for name, share in drift.items()
    ]
    return Suite("drift", pd.DataFrame([drift]), rules)
