"""Where a source's files are."""

from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.core.settings import read_yaml
from minefire.data.settings import SourceSettings


def locate(source: SourceSettings, root: Path) -> tuple[Path, Path | None]:
    """The folder or zip that holds the source's files, and the YAML or label file if the user named one."""
    path = (root / Path(source.path).expanduser()).absolute()
    suffix = path.suffix.lower()
    if not path.exists():
        raise MinefireError(f"{path}: no such folder or file")
    if path.is_dir() or suffix == ".zip":
        return path, None
    if suffix in (".json", ".xml", ".ndjson", ".jsonl"):
        return path.parent.parent if path.parent.name.lower() == "annotations" else path.parent, path
    if suffix in (".yaml", ".yml"):
        fields = read_yaml(path)
        stated = path.parent / str(fields.get("path") or ".") if isinstance(fields, dict) else path.parent
        return stated if stated.is_dir() else path.parent, path
    raise MinefireError(
        f"{path}: give a folder, a zip file, a data set's YAML or a JSON, XML or NDJSON file of labels"
    )
