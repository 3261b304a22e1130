"""The masks that people draw on the page. They live in the node's state: its file is never edited."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from minefire.alarms.settings import Polygon
from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.core.formats import parse_versioned
from minefire.edge.status import Problem

FORMAT_VERSION = 1


class _Stored(BaseModel):
    format_version: int = FORMAT_VERSION
    cameras: dict[str, tuple[Polygon, ...]] = {}


class DrawnMasks:
    """Each camera's drawn masks. If the file cannot be read, nothing is masked."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._cameras: dict[str, tuple[Polygon, ...]] = {}
        self._is_unreadable = False
        try:
            self._cameras = parse_versioned(_Stored, path.read_bytes(), FORMAT_VERSION, path).cameras
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValidationError):
            self._is_unreadable = True

    def of(self, camera: str) -> tuple[Polygon, ...]:
        return self._cameras.get(camera, ())

    def save(self, camera: str, masks: tuple[Polygon, ...]) -> None:
        cameras = self._cameras | {camera: masks}
        try:
            write_atomically(self._path, _Stored(cameras=cameras).model_dump_json())
        except OSError as error:
            raise MinefireError(
                f"The masks cannot be saved: {error.strerror}. Check the node's disk."
            ) from None
        self._cameras, self._is_unreadable = cameras, False

    def warnings(self) -> list[Problem]:
        message = f"{self._path} cannot be read, so the drawn masks are off. Draw them again."
        return [Problem(kind="masks", message=message)] if self._is_unreadable else []
