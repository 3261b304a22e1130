"""The kinds of value in a node's file. No message here repeats a value, which may be a password."""

import ipaddress
import os
import re
import ssl
import unicodedata
from pathlib import Path
from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from minefire.core.settings import Settings

STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https")
_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")


class Section(Settings):
    """A section that can be cut short to the value of its main key."""

    main_key: ClassVar[str] = "url"

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, content: Any) -> Any:
        for key in ("password", "token"):  # YAML reads `#secret` as a comment, and `&secret` as an anchor.
            if isinstance(content, dict) and content.get(key, "") is None:
                raise ValueError(f"`{key}` is empty: put it in quotes, or remove the line")
        return {cls.main_key: content} if type(content) in (str, int) else content


def from_environment(value: Any) -> Any:
    """Replaces each `${NAME}` in a text."""

    def look_up(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise ValueError(f"the environment variable {match[1]} is not set")
        return os.environ[match[1]]

    return _VARIABLE.sub(look_up, value) if isinstance(value, str) else value


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_url(url: str, *schemes: str) -> str:
    try:
        parts = urlsplit(url)
        is_whole = (
            bool((parts.hostname or "").encode("idna"))
            and parts.port != 0
            and not re.search(r"[\x00-\x20]", url)
        )
    except ValueError:
        is_whole = False
    if not is_whole or parts.scheme not in schemes:
        raise ValueError(
            f"not a valid address that starts with {' or '.join(f'{scheme}://' for scheme in schemes)} "
            "(a password with / ? # or a space goes under `password:`)"
        )
    return url


def check_public_url(url: str, *schemes: str) -> str:
    """An address that may be shown, so it must hold no password."""
    if "@" in check_url(url, *schemes):
        raise ValueError("keep the user name and password out of this address")
    return url.rstrip("/")


def _name(value: Any) -> str:
    name = unicodedata.normalize("NFC", str(from_environment(value)))
    # Accents and the vowel signs of many scripts are marks, which a regular expression takes for no letters.
    plain = "".join("a" if unicodedata.category(sign).startswith("M") else sign for sign in name)
    if type(value) not in (str, int) or not re.fullmatch(r"\w[\w .-]{0,63}", plain):
        raise ValueError("a name has up to 64 letters, digits, spaces, dots, dashes and underscores")
    return name


def _secret(value: Any) -> Any:
    if isinstance(value, int | float):
        raise ValueError("put it in quotes, or YAML reads it as a number")
    return from_environment(value)


def _absolute(path: Path) -> Path:
    return path.expanduser().absolute()


def _existing_file(path: Path) -> Path:
    if not _absolute(path).is_file():
        raise ValueError("no such file")
    return _absolute(path)


def _certificates(path: Path) -> Path:
    try:
        ssl.create_default_context(cafile=path)
    except OSError:
        raise ValueError("not a readable certificate in PEM form") from None
    return path


Name = Annotated[str, BeforeValidator(_name)]
Text = Annotated[str, Field(min_length=1), BeforeValidator(from_environment)]
Secret = Annotated[SecretStr, BeforeValidator(_secret)]
Port = Annotated[int, Field(ge=1, le=65535), BeforeValidator(from_environment)]
Folder = Annotated[Path, BeforeValidator(from_environment), AfterValidator(_absolute)]
ExistingFile = Annotated[Path, BeforeValidator(from_environment), AfterValidator(_existing_file)]
CaFile = Annotated[ExistingFile, AfterValidator(_certificates)]


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None
