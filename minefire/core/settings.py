"""Typed settings, read from YAML files that people edit."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.error import MarkedYAMLError

from minefire.core.errors import MinefireError

MAX_YAML_BYTES = 1 << 20
_PLAINER = {"extra_forbidden": "unknown key", "model_type": "should hold `key: value` lines"}

Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    """An unknown key is an error, so a typo cannot pass for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_yaml(path: Path) -> Any:
    """Reads YAML 1.2, as DVC does: `1e-5` is a number and a repeated key is an error."""
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise MinefireError(f"{path}: larger than the limit of {MAX_YAML_BYTES:,} bytes")
        return YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise MinefireError(f"{path}: {error.strerror}") from None
    except MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a password.
        where = f"{path}, line {error.problem_mark.line + 1}" if error.problem_mark else path
        problem = str(error.problem).partition(" with value ")[0]
        raise MinefireError(f"{where}: not valid YAML: {problem}") from None
    except RecursionError:
        raise MinefireError(f"{path}: nested too deeply") from None
    except (YAMLError, ValueError) as error:
        raise MinefireError(f"{path}: not valid YAML in UTF-8: {error}") from None


def validated(model: type[Model], content: Any, origin: Path | str) -> Model:
    """Checks `content` against `model`. The error names each bad key but never its value."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc'])) or 'top level'}: " + _PLAINER.get(fault["type"], fault["msg"])
            for fault in error.errors()[:10]
        ]
        raise MinefireError(f"{origin}: " + "; ".join(faults)) from None
