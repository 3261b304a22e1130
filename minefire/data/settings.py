"""The `data:` section of params.yaml."""

from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from minefire.core.settings import Settings

DEFAULT_CLASSES = ("fire", "smoke")
DROP = "drop"
MAX_BAD_SHARE = 0.05

# In a workspace, these are read without being listed.
FLEET_SOURCE = Path("data/fleet")
FLEET_REVIEW = Path("data/fleet-review")  # Not a source: drafts wait here for a person.
CLIPS = Path("clips")

Unlabelled = Literal["set-aside", "negative"]
Share = Annotated[float, Field(ge=0, le=1)]
# YAML reads a bare class id as a number.
ClassName = Annotated[str, BeforeValidator(lambda name: str(name) if type(name) is int else name)]


class SourceSettings(Settings):
    """One entry of `data.sources`."""

    path: str = Field(min_length=1, description="A folder or a zip file")
    class_map: dict[ClassName, str] = Field(
        default={}, description="The source's name or id: one of ours, or `drop`"
    )
    labels_only: tuple[str, ...] | None = Field(
        default=None, min_length=1, description="The classes that the source labels, if not all"
    )
    negatives: bool = Field(default=False, description="No image shows any class")
    unlabelled: Literal["set-aside", "negative"] = Field(
        default="set-aside", description="An image with no label file"
    )

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, content: Any) -> Any:
        return {"path": content} if isinstance(content, str) else content

    @property
    def name(self) -> str:
        return PurePath(self.path).name or self.path


class SplitShares(Settings):
    """The share of the images that each split should get."""

    train: float = Field(default=0.7, gt=0, lt=1)
    val: float = Field(default=0.2, gt=0, lt=1)
    test: float = Field(default=0.1, gt=0, lt=1)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if abs(self.train + self.val + self.test - 1) > 0.011:
            raise ValueError("train, val and test must add up to 1")
        return self


class DataSettings(Settings):
    """The classes, the sources and the limits of validation."""

    classes: tuple[str, ...] = Field(default=DEFAULT_CLASSES, min_length=1)
    sources: tuple[SourceSettings, ...] = ()
    split: SplitShares = SplitShares()
    max_bad_share: Share = Field(
        default=MAX_BAD_SHARE, description="The share of a source's files that may be set aside"
    )
    max_drift: Share = Field(
        default=0.3, description="How far the data may move from the last accepted version"
    )

    @field_validator("classes")
    @classmethod
    def _are_distinct(cls, classes: tuple[str, ...]) -> tuple[str, ...]:
        if len({name.casefold() for name in classes} - {DROP, ""}) < len(classes):
            raise ValueError(f"each class needs a name of its own, other than `{DROP}`")
        return classes

    @model_validator(mode="after")
    def _sources_fit(self) -> Self:
        if len({PurePath(source.path) for source in self.sources}) < len(self.sources):
            raise ValueError("a source is listed twice")
        for source in self.sources:
            targets = {*source.class_map.values()} - {DROP} | {*(source.labels_only or ())}
            if unknown := sorted(targets - {*self.classes}):
                raise ValueError(f"{source.name}: {unknown[0]!r} is not one of {', '.join(self.classes)}")
        return self
