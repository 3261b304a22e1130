"""Which recordings belong to which camera."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.edge.replay import recordings_in
from minefire.edge.settings import Analysis, load_analyses
from minefire.video.reader import VIDEO_SUFFIXES


@dataclass(frozen=True)
class Camera:
    """A camera's recordings, and the settings that a node would judge them with."""

    name: str
    videos: Sequence[Path]
    settings: Analysis


def find_cameras(sources: Sequence[Path], node: Path | None, out: Path) -> list[Camera]:
    """A folder of videos is one camera, as is a single video. A folder of folders is one for each."""
    settings = load_analyses(node) if node else {}
    cameras: dict[str, Camera] = {}
    for source in sources:
        if not source.exists():
            raise MinefireError(f"{source}: no such file or folder.")
        if out.resolve().is_relative_to(source.resolve()):
            raise MinefireError(f"{out}: is inside {source}. Write the survey to another folder.")
        for name, path in _camera_paths(source, settings):
            if name in cameras:
                raise MinefireError(f"{path}: two cameras are named {name!r}. Rename a folder.")
            if node and name not in settings:
                raise MinefireError(
                    f"{path}: {node} has no camera {name!r}. Name it as one of {', '.join(settings)}."
                )
            cameras[name] = Camera(name, recordings_in(path), settings.get(name, Analysis()))
    return list(cameras.values())


def _camera_paths(source: Path, known: Mapping[str, Analysis]) -> Iterator[tuple[str, Path]]:
    if not source.is_dir():
        yield source.stem, source
        return
    name = source.resolve().name if source.name in ("", "..") else source.name
    entries = sorted(path for path in source.iterdir() if not path.name.startswith("."))
    folders = [path for path in entries if path.is_dir()]
    if name in known or not folders or any(path.suffix.lower() in VIDEO_SUFFIXES for path in entries):
        yield name, source
    else:
        yield from ((folder.name, folder) for folder in folders)
