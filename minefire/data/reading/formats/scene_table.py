"""`scenes.csv`: the scene of each image, and optionally its split and whether it fooled a model."""

from posixpath import basename
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from minefire.core.errors import MinefireError
from minefire.data.dataset import Split
from minefire.data.reading.formats.split_lists import MAX_LIST_BYTES
from minefire.data.reading.labels import LabelError, number
from minefire.data.reading.listing import Listing, fold, split_of_folder
from minefire.data.reading.table import parse_table

SCENE_TABLE = "scenes.csv"
_YES_OR_NO = TypeAdapter(bool)


class SceneRow(NamedTuple):
    """One row of `scenes.csv`."""

    scene: str  # May be empty
    split: Split | None
    false_alarm: bool = False
    draft_score: float | None = None  # The highest confidence in the image's draft


def declared_scenes(listing: Listing, notes: list[str]) -> dict[str, SceneRow]:
    scenes: dict[str, SceneRow] = {}
    for file in listing.files(".csv"):
        if basename(file).lower() == SCENE_TABLE and listing.images:
            try:
                scenes |= _match_rows(listing, file, notes)
            except LabelError as error:
                raise MinefireError(f"{listing.root / file}: {error.cause}") from None
    return scenes


def _match_rows(listing: Listing, file: str, notes: list[str]) -> dict[str, SceneRow]:
    folder = file.removesuffix(basename(file))
    matched: dict[str, SceneRow] = {}
    unmatched: dict[str, SceneRow] = {}
    for written, row in parse_scene_table(listing.read_text(file, MAX_LIST_BYTES)).items():
        images = listing.resolve(written, file)
        if len(images) > 1:
            raise LabelError(f"{written!r} could be {images[0]} or {images[1]}. Give its whole path.")
        if images:
            scene = row.scene and folder + " ".join(fold(row.scene).split())
            _add_row(matched, images[0], row._replace(scene=scene))
        else:
            unmatched[written] = row
    if not unmatched:
        return matched
    first = next(iter(unmatched))
    if not matched:
        raise LabelError(
            f"none of its images is here, such as {first!r}. Give paths from this file's folder."
        )
    # Rows outlive deleted images. But beside an image with no row, a held-out one may be a misspelling.
    unlisted = next((i for i in listing.images if i.startswith(folder) and i not in matched), None)
    held_out = next((written for written, row in unmatched.items() if row.split in ("val", "test")), None)
    if unlisted and held_out:
        raise LabelError(
            f"it holds out {held_out!r}, which is not here, and has no row for {unlisted}. "
            "Correct or remove that row."
        )
    notes.append(f"{len(unmatched):,} rows of {file} name no image here, such as {first!r}.")
    return matched


def _add_row(rows: dict[str, SceneRow], image: str, row: SceneRow) -> None:
    if rows.setdefault(image, row) != row:
        raise LabelError(f"two rows for {image!r} disagree. Remove one.")


def parse_scene_table(text: str) -> dict[str, SceneRow]:
    rows: dict[str, SceneRow] = {}
    for row in parse_table(text, "image", "scene"):
        if row.get("image"):
            score = number(row["draft_score"], "a `draft_score`") if row.get("draft_score") else None
            _add_row(
                rows, row["image"], SceneRow(row.get("scene", ""), _split(row), _is_false_alarm(row), score)
            )
    return rows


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
