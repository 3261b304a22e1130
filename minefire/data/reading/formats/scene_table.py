"""`scenes.csv`: the scene of each image, and optionally its split and whether it fooled a model."""

from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from minefire.core.errors import MinefireError
from minefire.data.dataset import Split
from minefire.data.reading.formats.split_lists import MAX_LIST_BYTES
from minefire.data.reading.labels import LabelError
from minefire.data.reading.listing import Listing, fold, split_of_folder
from minefire.data.reading.table import parse_table

SCENE_TABLE = "scenes.csv"
_YES_OR_NO = TypeAdapter(bool)


class SceneRow(NamedTuple):
    """One row of `scenes.csv`."""

    scene: str
    split: Split | None
    false_alarm: bool = False


def declared_scenes(listing: Listing) -> dict[str, SceneRow]:
    scenes: dict[str, SceneRow] = {}
    images = set(listing.images)
    for file in listing.files(".csv"):
        folder, slash, name = file.rpartition("/")
        if name.lower() != SCENE_TABLE:
            continue
        try:
            rows = parse_scene_table(listing.read_text(file, MAX_LIST_BYTES))
        except LabelError as error:
            raise MinefireError(f"{listing.root / file}: {error.cause}") from None
        before = len(scenes)
        for written, row in rows.items():
            exact = folder + slash + written
            matches = [exact] if exact in images else listing.resolve(written, file)
            if len(matches) == 1:
                scenes[matches[0]] = row._replace(scene=folder + slash + " ".join(fold(row.scene).split()))
        if rows and images and len(scenes) == before:
            raise MinefireError(
                f"{listing.root / file}: none of its images is here, such as {next(iter(rows))!r}. "
                "Give paths from this file's folder."
            )
    return scenes


def parse_scene_table(text: str) -> dict[str, SceneRow]:
    return {
        row["image"]: SceneRow(row["scene"], _split(row), _is_false_alarm(row))
        for row in parse_table(text, "image", "scene")
        if row.get("image") and row.get("scene")
    }


def _split(row: dict[str, str]) -> Split | None:
    written = row.get("split", "")
    split = split_of_folder(fold(written))
    if written and not split:
        raise LabelError(f"`split` of {row['image']!r} must be train, val, test or empty")
    return split


def _is_false_alarm(row: dict[str, str]) -> bool:
    try:
        return _YES_OR_NO.validate_python(row.get("false_alarm") or False)
    except ValidationError:
        raise LabelError(f"`false_alarm` of {row['image']!r} must be yes, no or empty") from None
