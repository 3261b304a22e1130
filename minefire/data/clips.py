"""Labelled video clips: a folder with `fire/`, `smoke/` and `calm/`, and an optional `clips.csv`."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from minefire.core.errors import MinefireError
from minefire.data.dataset import Split
from minefire.data.reading.labels import LabelError
from minefire.data.reading.listing import MAX_LABEL_BYTES, Listing, fold, split_of_folder
from minefire.data.reading.table import parse_table
from minefire.video.reader import VIDEO_SUFFIXES, read_frames

log = logging.getLogger(__name__)

ClipKind = Literal["fire", "smoke", "calm"]
KINDS: tuple[ClipKind, ...] = ("fire", "smoke", "calm")
CLIP_TABLE = "clips.csv"
AUTO = "auto"  # As a folder or a `split`: leaves the choice to `split_clips`

# "1,500" could be 1.5 or 1500, so a comma cannot have three digits after it.
_SECONDS = re.compile(r"(\d+|\d*\.\d+|\d+,(?!\d{3}\b)\d+) ?s?")


@dataclass(frozen=True)
class Clip:
    """One video. Clips of one `scene` show the same place, and so share a split."""

    path: Path
    kind: ClipKind
    scene: str
    onset_s: float = 0  # When the fire or smoke first shows
    split: Split | None = "val"  # None until `split_clips` has chosen one


def load_clips(folder: Path, default_split: Split = "val") -> list[Clip]:
    """Every clip in `[SPLIT/]KIND/` under `folder`. One that names no split gets `default_split`."""
    if not folder.is_dir():
        raise MinefireError(f"{folder}: no such folder. Clips go in its fire/, smoke/ and calm/.")
    clips, skipped = {}, []
    for name in Listing(folder).all_files():
        if clip := _from_path(folder, name, default_split):
            clips[name] = clip
        elif Path(name).suffix.lower() != ".csv":
            skipped.append(name)
    if skipped:
        log.warning("%s: skipped, as not a video in fire/, smoke/ or calm/: %s", folder, _some(skipped))
    if table := clip_table(folder):
        try:
            clips |= _described(clips, table, folder)
        except LabelError as error:
            raise MinefireError(f"{table}: {error.cause}") from None
    for clip in clips.values():
        if not any(seconds >= clip.onset_s for seconds, _ in read_frames(clip.path, fps=5)):
            raise MinefireError(f"{clip.path}: ends before its onset_s in {CLIP_TABLE}, {clip.onset_s:g}.")
    return list(clips.values())


def clip_table(folder: Path) -> Path | None:
    """The `clips.csv` in the folder, or else in its parent."""
    places = (folder, _absolute(folder).parent)
    found = (file for place in places for file in place.glob("*.[cC][sS][vV]"))
    return next((file for file in found if file.name.lower() == CLIP_TABLE), None)


def _from_path(folder: Path, name: str, default_split: Split) -> Clip | None:
    *folders, _ = parts = fold(name).split("/")
    kind = next((kind for part in folders for kind in KINDS if part == kind), None)
    if kind is None or Path(name).suffix.lower() not in VIDEO_SUFFIXES:
        return None
    above = [fold(_absolute(folder).name), *parts[: parts.index(kind)]]
    split = None if above[-1] == AUTO else split_of_folder("/".join(above)) or default_split
    return Clip(folder / name, kind, scene=name, split=split)


def _described(clips: dict[str, Clip], table: Path, folder: Path) -> dict[str, Clip]:
    """The clips that the table has a row for. A row gives a clip's path, or enough of its end."""
    by_ending = defaultdict(list)
    for name, clip in clips.items():
        parts = fold(str(_absolute(clip.path))).split("/")
        for start in range(len(parts)):
            by_ending["/".join(parts[start:])].append(name)
    rows = [row for row in parse_table(_read_text(table), "clip") if row.get("clip")]
    if rows and not any({"onset_s", "scene", "split"} & row.keys() for row in rows):
        raise LabelError("it has none of the columns `onset_s`, `scene` and `split`")
    described: dict[str, Clip] = {}
    unmatched = []
    for row in rows:
        written = os.path.normpath(row["clip"].replace("\\", "/"))
        exact = _absolute(table.parent / written)
        if exact.is_file() and not exact.is_relative_to(_absolute(folder)):
            continue  # A table in the parent also describes this folder's siblings.
        match by_ending.get(fold(str(exact))) or by_ending.get(fold(written), []):
            case []:
                unmatched.append(row["clip"])
            case [name]:
                clip = _with_row(clips[name], row)
                if described.setdefault(name, clip) != clip:
                    raise LabelError(f"{row['clip']!r} has two rows that disagree")
            case names:
                raise LabelError(f"{row['clip']!r} could be {' or '.join(names[:3])}. Give its folder too.")
    if unmatched:
        log.warning("%s: no clip matches %s", table, _some(unmatched))
    return described


def _read_text(table: Path) -> str:
    if table.stat().st_size > MAX_LABEL_BYTES:
        raise LabelError(f"larger than the limit of {MAX_LABEL_BYTES:,} bytes")
    try:
        return table.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise LabelError("not UTF-8 text. Save it as UTF-8.") from None


def _with_row(clip: Clip, row: dict[str, str]) -> Clip:
    onset = _SECONDS.fullmatch(row.get("onset_s") or "0")
    if onset is None:
        raise LabelError(
            f"`onset_s` of {row['clip']!r} is {row['onset_s']!r}. Write seconds from the start, such as 2.5."
        )
    if written := fold(row.get("split", "")):
        if written != AUTO and not split_of_folder(written):
            raise LabelError(f"`split` of {row['clip']!r} must be train, val, test, {AUTO} or empty")
        clip = replace(clip, split=split_of_folder(written))
    scene = " ".join(fold(row.get("scene", "")).split()) or clip.scene
    return replace(clip, scene=scene, onset_s=float(onset[1].replace(",", ".")))


def _absolute(path: Path) -> Path:
    """Unlike `resolve`, it follows no link, so a linked clip keeps the name that the table has."""
    return Path(os.path.normpath(path.absolute()))


def _some(names: Sequence[str], shown: int = 5) -> str:
    more = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {more:,} more" if more > 0 else "")
