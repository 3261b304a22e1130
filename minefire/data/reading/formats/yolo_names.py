"""What a YOLO set's class ids mean: from its YAML, `classes.txt` or Darknet's names file."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename, dirname
from typing import Any

from minefire.core.errors import MinefireError
from minefire.core.settings import read_yaml
from minefire.data.reading.classes import canonical
from minefire.data.reading.labels import LabelError
from minefire.data.reading.listing import Listing, shared_depth, split_of_folder

_NAME_LISTS = {
    "classes.txt",
    "_classes.txt",
    "class_names.txt",
    "predefined_classes.txt",
    "label_list.txt",
    "labels.txt",
}
_NAMES_KEY = re.compile(rb"""(^|[\s{,"'\xbf\xfe\xff])names["']?\s*:""")


@dataclass(frozen=True)
class NameFile:
    """A file that names YOLO class ids."""

    file: str
    names: dict[int, str]
    fields: dict[str, Any]  # All that a YAML holds. Nothing in it is ever run.


def find_name_files(listing: Listing, chosen_yaml: Path | None) -> list[NameFile]:
    if chosen_yaml:
        return [_read_description(chosen_yaml, chosen_yaml.name)]
    lists = [file for file in listing.files(".txt") if file.rpartition("/")[2].lower() in _NAME_LISTS]
    lists = [file for file in lists if not listing.images_for(file)] + listing.files(".names", ".labels")
    found = []
    for file in lists + listing.files(".yaml", ".yml"):
        try:
            if file in lists:
                names = [line.strip() for line in listing.read_text(file).rstrip().splitlines()]
                found.append(NameFile(file, dict(enumerate(names)), {}))
            elif _NAMES_KEY.search(listing.read_bytes(file).replace(b"\0", b"")):
                found.append(_read_description(listing.root / file, file))
        except LabelError as error:
            raise MinefireError(f"{listing.root / file}: {error.cause}") from None
    above = listing.root.parent / "data.yaml"
    if not found and split_of_folder(listing.root.name) and above.is_file():  # One split of a larger set
        return [NameFile(above.name, _read_description(above, above.name).names, {})]
    return found


def _read_description(path: Path, file: str) -> NameFile:
    fields = read_yaml(path)
    listed = fields.get("names") if isinstance(fields, dict) else None
    names = dict(enumerate(listed)) if isinstance(listed, list) else listed
    if not isinstance(names, dict) or not all(
        str(key).isdecimal() and isinstance(name, str | int) for key, name in names.items()
    ):
        raise MinefireError(f"{path}: `names` must list the classes in order, as in `names: [fire, smoke]`")
    count = fields.get("nc")
    if isinstance(count, int) and count != len(names):
        raise MinefireError(f"{path}: `nc` is {count}, but `names` lists {len(names)} classes. Mend one.")
    return NameFile(file, {int(key): str(name).strip() for key, name in names.items()}, fields)


class ClassIds:
    """Names the ids in one folder of labels. An id that nothing names stays a number, for the user to map."""

    def __init__(self, name_files: list[NameFile], folder: str, mapped: Collection[str]) -> None:
        parts = folder.split("/")
        above = [each for each in name_files if f"{folder}/".startswith(f"{dirname(each.file)}/".lstrip("/"))]
        depths = {each.file: shared_depth(each.file.split("/")[:-1], parts) for each in name_files}
        self.files = above or [each for each in name_files if depths[each.file] == max(depths.values())]
        self._names = {int(key): key for key in mapped if key.isdecimal()}

    def name(self, class_id: int, line: int) -> str:
        if class_id not in self._names:
            self._names[class_id] = self._look_up(class_id, line) if self.files else str(class_id)
        return self._names[class_id]

    def _look_up(self, class_id: int, line: int) -> str:
        said = {each.file: each.names[class_id] for each in self.files if each.names.get(class_id)}
        if not said:
            listed = ", ".join(f"{key} {name}" for key, name in list(self.files[0].names.items())[:10])
            raise LabelError(f"class {class_id} is not in {basename(self.files[0].file)} ({listed})", line)
        if len({canonical(name) for name in said.values()}) > 1:
            claims = " but ".join(f"{name!r} in {file}" for file, name in said.items())
            raise LabelError(f"class {class_id} is {claims}. Remove the file that is wrong.", line)
        return next(iter(said.values()))
