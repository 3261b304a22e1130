"""What the fleet commands keep between runs."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.core.formats import refuse_newer_format

FORMAT_VERSION = 1


class StateFile(BaseModel):
    """A versioned JSON file in the workspace."""

    format_version: int = FORMAT_VERSION

    @classmethod
    def load(cls, file: Path) -> Self:
        if not file.exists():
            return cls()
        content = file.read_bytes()
        try:
            refuse_newer_format(StateFile.model_validate_json(content).format_version, FORMAT_VERSION, file)
            return cls.model_validate_json(content)
        except ValidationError:
            raise MinefireError(f"{file}: damaged. Restore it, or delete it to start afresh.") from None

    def save(self, file: Path) -> None:
        write_atomically(file, self.model_dump_json(indent=2) + "\n")
