"""The `studies:` section of params.yaml."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from minefire.core.errors import MinefireError
from minefire.core.settings import Settings, read_yaml, validated
from minefire.studies.tables import SWITCHED, TABLES, row_names

Overrides = dict[str, Any]


class StudySettings(Settings):
    """A study's settings. With no overrides, each model trains at full size by its paper's recipe."""

    recipe: Overrides = Field(default={}, description="Changes to the recipe of every row")
    models: dict[str, Overrides] = Field(default={}, description="Further changes, by model name")
    seeds: list[Annotated[int, Field(ge=0)]] = Field(default=[0], min_length=1)
    untrained: list[str] = Field(default=[], description="Rows that get only their full-size cost and speed")
    speed_runs: int = Field(default=100, ge=1)

    @field_validator("seeds")
    @classmethod
    def _are_distinct(cls, seeds: list[int]) -> list[int]:
        if len(set(seeds)) < len(seeds):
            raise ValueError("a seed is repeated")
        return seeds

    @field_validator("untrained")
    @classmethod
    def _are_rows(cls, names: list[str]) -> list[str]:
        _check_known(names, _all_rows())
        return names

    @field_validator("models")
    @classmethod
    def _are_models(cls, models: dict[str, Overrides]) -> dict[str, Overrides]:
        _check_known(list(models), _all_rows() - set(SWITCHED))
        return models


def read_study_settings(path: Path) -> StudySettings:
    content = read_yaml(path)
    if not isinstance(content, dict) or "studies" not in content:
        raise MinefireError(
            f"{path}: has no `studies:` section. Put the settings under that key, as in params.yaml."
        )
    return validated(StudySettings, content["studies"] or {}, f"{path}, under `studies`")


def _all_rows() -> set[str]:
    return {name for study in TABLES for name in row_names(study)}


def _check_known(names: list[str], known: set[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"{unknown[0]!r} is not one of {', '.join(sorted(known))}")
