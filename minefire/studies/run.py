"""Runs a study: trains what is missing, then times every row, then writes the report."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from minefire.core.progress import progress
from minefire.data.dataset import Dataset
from minefire.evaluation.report import Metrics
from minefire.models.catalogue import CATALOGUE
from minefire.models.recipe import Recipe
from minefire.models.weights import locate_weights
from minefire.studies.plan import full_size_recipe, variants
from minefire.studies.report import write_comparison
from minefire.studies.results import InferenceCost, RowResult
from minefire.studies.settings import StudySettings
from minefire.studies.speed import time_bundle, write_untrained_bundle
from minefire.studies.tables import TABLES, Study, row_names
from minefire.studies.variant import BUNDLE, MODEL, load_evaluation, run_variant, variant_folder
from minefire.studies.visualise import visualise_capan
from minefire.training.trained import TrainedModel

log = logging.getLogger(__name__)


class TrainedRow(NamedTuple):
    """One row, ready for the report."""

    recipe: Recipe | None  # None if it was not trained
    folders: Sequence[Path]  # One for each seed
    as_scored: InferenceCost | None
    full_size: InferenceCost


def run_study(study: Study, settings: StudySettings, dataset: Dataset, store: Path, out: Path) -> Metrics:
    """Finished variants stay in `store`, which studies may share. Returns each row's metrics."""
    planned = variants(study, settings)
    for variant in planned:  # Missing weights should fail now, not after hours of training other rows.
        if not variant_folder(variant, dataset, store).exists():
            locate_weights(variant.recipe.weights)

    recipes = {variant.row: variant.recipe for variant in planned}
    folders: dict[str, list[Path]] = {row: [] for row in row_names(study)}
    for number, variant in enumerate(planned, 1):
        log.info("Variant %d of %d: %s", number, len(planned), variant.name)
        folders[variant.row].append(run_variant(variant, dataset, store))

    log.info("Timing each row. Other work on this machine will distort the metrics.")
    rows = {
        row: _measure(row, recipes.get(row), folders[row], dataset.classes, settings.speed_runs)
        for row in progress(folders, "Timing", unit="row")
    }
    return report_study(study, rows, dataset, out)


def _measure(
    row: str, recipe: Recipe | None, folders: Sequence[Path], classes: tuple[str, ...], runs: int
) -> TrainedRow:
    full = full_size_recipe(row)
    as_scored = time_bundle(folders[0] / BUNDLE, recipe, runs) if recipe else None
    if recipe and as_scored and _graph(recipe) == _graph(full):
        return TrainedRow(recipe, folders, as_scored, as_scored)
    with TemporaryDirectory() as scratch:
        write_untrained_bundle(full, classes, Path(scratch))
        return TrainedRow(recipe, folders, as_scored, time_bundle(Path(scratch), full, runs))


def _graph(recipe: Recipe) -> dict[str, object]:
    return recipe.model_dump(include={"width", "image_size", "switches"})


def report_study(study: Study, rows: Mapping[str, TrainedRow], dataset: Dataset, out: Path) -> Metrics:
    results = {
        name: RowResult(
            name,
            [load_evaluation(folder, dataset) for folder in row.folders],
            row.as_scored,
            row.full_size,
            recipe=row.recipe.model_dump() if row.recipe else {},
            note=CATALOGUE[full_size_recipe(name).model].note,
        )
        for name, row in rows.items()
    }
    diagrams = []
    if capan := rows["capan"].folders:
        diagrams = visualise_capan(TrainedModel.load(capan[0] / MODEL), results["capan"].evaluations[0])
    title = f"{study.capitalize()} study"
    return write_comparison(title, TABLES[study], results, dataset, out, diagrams)
