"""Typed settings, read from YAML files that people edit."""

import re
import warnings
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from minefire.core.errors import MinefireError

MAX_YAML_BYTES = 1 << 20
_PLAINER = {"extra_forbidden": "unknown key", "model_type": "should hold `key: value` lines"}
_ADVICE = (
    "Check the indentation and brackets, and put a value in quotes if it starts with a sign "
    "or holds `: `, ` #` or a comma."
)

Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    """An unknown key is an error, so a typo cannot pass for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_yaml(path: Path) -> Any:
    """Reads YAML 1.2, as DVC does: `1e-5` is a number and a repeated key is an error.

    The library's errors and warnings quote tags, anchors and values, any of which may be a mistyped password.
    So none of its text is passed on.
    """
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise MinefireError(f"{path}: larger than the limit of {MAX_YAML_BYTES:,} bytes")
        content = path.read_bytes()
    except OSError as error:
        raise MinefireError(f"{path}: {error.strerror}") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            return YAML(typ="safe", pure=True).load(content)
    except MarkedYAMLError as error:
        where = f"{path}, line {error.problem_mark.line + 1}" if error.problem_mark else path
        advice = (
            "A duplicate key: each may be given once." if isinstance(error, DuplicateKeyError) else _ADVICE
        )
        raise MinefireError(f"{where}: not valid YAML. {advice}") from None
    except ReaderError as error:
        raise MinefireError(f"{path}: not valid YAML in UTF-8, at position {error.position}") from None
    except RecursionError:
        raise MinefireError(f"{path}: nested too deeply") from None
    # A value that does not fit its tag, or is no real date, raises one of these.
    except (YAMLError, ValueError, LookupError, TypeError, AttributeError, AssertionError, OverflowError):
        raise MinefireError(
            f"{path}: not valid YAML. Put dates and values that start with ! in quotes."
        ) from None


def validated(model: type[Model], content: Any, origin: Path | str) -> Model:
    """Checks `content` against `model`. The error names each bad key but never its value."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise MinefireError(f"{origin}: " + "; ".join(map(_described, error.errors()[:10]))) from None


def _described(fault: ErrorDetails) -> str:
    keys, problem = list(map(str, fault["loc"])), _PLAINER.get(fault["type"], fault["msg"])
    is_unknown = fault["type"] in ("extra_forbidden", "invalid_key")
    # YAML makes a key of `password:secret`, and of what follows a comma within braces.
    if is_unknown and (
        fault["type"] == "invalid_key" or fault["input"] is None or not re.fullmatch(r"[\w.-]+", keys[-1])
    ):
        keys, problem = (
            keys[:-1],
            f"has an unknown key, not shown in case it is part of a password. {_ADVICE}",
        )
    return f"{'.'.join(keys) or 'top level'}: {problem}"
