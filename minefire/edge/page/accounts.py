"""Who may open the page: named accounts in a file, and the single login of the settings."""

import base64
import hashlib
import hmac
import logging
import secrets
import unicodedata
from pathlib import Path
from typing import Literal

from pydantic import Field, RootModel

from minefire.core.errors import MinefireError
from minefire.core.settings import Settings, read_yaml, validated
from minefire.edge.setting_types import Name, reveal
from minefire.edge.settings import MIN_PASSWORD_LENGTH, PageSettings

Role = Literal["viewer", "operator"]

log = logging.getLogger(__name__)


class User(Settings):
    """The person behind a request. On a page with no password, nobody has a name."""

    name: str | None = None
    role: Role = "operator"


class _Account(Settings):
    role: Role
    password_hash: str = Field(pattern=r"^scrypt:[0-9a-f]{32}:[0-9a-f]{64}$")


_AccountsFile = RootModel[dict[Name, _Account]]


def _hash(password: str, salt: str) -> str:
    text = unicodedata.normalize("NFC", password).encode()
    digest = hashlib.scrypt(text, salt=bytes.fromhex(salt), n=2**14, r=8, p=5, dklen=32)  # 16 MiB
    return f"scrypt:{salt}:{digest.hex()}"


def account_line(name: str, role: str, password: str) -> str:
    """One line of an accounts file."""
    if len(password) < MIN_PASSWORD_LENGTH:
        raise MinefireError(f"The password needs at least {MIN_PASSWORD_LENGTH} characters.")
    account = {"role": role, "password_hash": _hash(password, secrets.token_hex(16))}
    [name] = validated(_AccountsFile, {name: account}, "account").root
    return f'"{name}": {{role: {role}, password_hash: "{account["password_hash"]}"}}'


class Accounts:
    """Checks the logins of HTTP basic authentication. A change to the file counts from the next request."""

    def __init__(self, settings: PageSettings) -> None:
        self._file = settings.accounts
        self._single: dict[bytes, User] = {}
        if password := reveal(settings.password):
            login = base64.b64encode(f"{settings.username}:{password}".encode()).decode()
            self._single[_digest(login)] = User(name=settings.username)
        self._version = self._file_version()
        self._accounts = _read(self._file) if self._file else {}
        self._verified: dict[bytes, tuple[str, _Account]] = {}
        self.are_required = bool(password or self._file)

    def recognise(self, login: str) -> User | None:
        """Quick, as it knows only the logins that `verify` has accepted. `login` is in Base64."""
        self._reload()
        if entry := self._verified.get(_digest(login)):
            name, account = entry
            if self._accounts.get(name) == account:
                return User(name=name, role=account.role)
        return self._single.get(_digest(login))

    def verify(self, login: str) -> User | None:
        """Slow on purpose, and as slow for a name that has no account."""
        if not self._file:
            return None
        try:
            name, _, password = base64.b64decode(login, validate=True).decode().partition(":")
        except ValueError:
            return None
        account = self._accounts.get(name := unicodedata.normalize("NFC", name))
        given = _hash(password, account.password_hash.split(":")[1] if account else "00")
        if not (account and hmac.compare_digest(given, account.password_hash)):
            return None
        self._verified[_digest(login)] = name, account
        return User(name=name, role=account.role)

    def _file_version(self) -> int | None:
        try:
            return self._file.stat().st_mtime_ns if self._file else None
        except OSError:
            return None

    def _reload(self) -> None:
        if self._file and (version := self._file_version()) != self._version:
            self._version = version
            try:
                self._accounts = _read(self._file)
            except MinefireError as error:  # A typo must not lock the control room out.
                log.error("%s. The accounts stay as they were.", error)


def _read(file: Path) -> dict[str, _Account]:
    return validated(_AccountsFile, read_yaml(file) or {}, file).root


def _digest(login: str) -> bytes:
    """The time taken to look this up says nothing about the password."""
    return hashlib.sha256(login.encode()).digest()
