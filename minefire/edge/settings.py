"""A node's YAML file."""

import contextlib
import os
import re
import socket
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import quote, urlsplit

from pydantic import (
    AfterValidator,
    Field,
    SecretStr,
    TypeAdapter,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from minefire.alarms.settings import AlarmSettings
from minefire.core.bundle import Precision
from minefire.core.errors import MinefireError
from minefire.core.settings import Settings, read_yaml, validated
from minefire.edge.setting_types import (
    STREAM_SCHEMES,
    CaFile,
    ExistingFile,
    Folder,
    Name,
    Port,
    Secret,
    Section,
    Text,
    check_public_url,
    check_url,
    from_environment,
    is_loopback,
    reveal,
)
from minefire.runtime.locate import FOLLOWED_ALIAS
from minefire.runtime.replay import ANALYSIS_FPS

MAX_CAMERAS = 64
MAX_CLIP_SIDE_SECONDS = 60
MIN_PASSWORD_LENGTH = 12


class Analysis(AlarmSettings):
    """How a camera is judged, whatever its source."""

    fps: float = Field(ANALYSIS_FPS, ge=2, le=6, description="Frames analysed each second")


class CameraSettings(Section, Analysis):
    """One entry under `cameras:`."""

    main_key = "source"

    source: SecretStr = Field(description="An address, a device, a USB camera's number or a video file")
    username: Text | None = None
    password: Secret | None = None
    ca_file: CaFile | None = None
    verify: bool = Field(True, description="Check the camera's TLS certificate")

    @field_validator("source", mode="before")
    @classmethod
    def _locate(cls, source: Any) -> str:
        if type(source) not in (str, int):
            raise ValueError("give an address, a device or a video file")
        text = str(from_environment(source)).strip()
        if "://" in text:
            return check_url(text, *STREAM_SCHEMES)
        path = Path(f"/dev/video{text}" if text.isdecimal() else text).expanduser().absolute()
        # A device may be plugged in later.
        if not path.is_relative_to("/dev") and not path.is_file():
            raise ValueError("no such video file; a camera's address starts with rtsp:// or http://")
        return str(path)

    @model_validator(mode="after")
    def _uses_what_it_is_given(self) -> Self:
        if self.password and not self.username:
            raise ValueError("`password` needs a `username`")
        if self.ca_file and not (self.verify and urlsplit(self.address()).scheme in ("rtsps", "https")):
            raise ValueError("`ca_file` needs an rtsps:// or https:// address, and `verify` on")
        return self

    def address(self) -> str:
        """What FFmpeg opens. It may hold the password: never show it."""
        parts = urlsplit(source := self.source.get_secret_value())
        if not (self.username and parts.scheme):
            return source
        login = f"{quote(self.username, safe='')}:{quote(reveal(self.password) or '', safe='')}"
        return parts._replace(netloc=f"{login}@{parts.netloc.rpartition('@')[2]}").geturl()


class RegistrySettings(Section):
    """The MLflow server that models come from."""

    url: Annotated[Text, AfterValidator(lambda url: check_public_url(url, "http", "https"))]
    username: Text | None = None
    password: Secret | None = None
    token: Secret | None = None
    ca_file: CaFile | None = None


class MqttSettings(Section):
    """The broker that gets the events."""

    url: Annotated[Text, AfterValidator(lambda url: check_public_url(url, "mqtt", "mqtts"))]
    username: Text | None = None
    password: Secret | None = None
    ca_file: CaFile | None = None
    topic: str = Field("minefire", pattern=r"^[^#+$\x00][^#+\x00]*$", max_length=200)

    @model_validator(mode="after")
    def _uses_what_it_is_given(self) -> Self:
        if self.ca_file and not self.url.startswith("mqtts"):
            raise ValueError("`ca_file` needs an mqtts:// address")
        if self.password and not self.username:
            raise ValueError("`password` needs a `username`")
        return self


class WebhookSettings(Section):
    """The address that gets the events."""

    url: Secret  # Many services put their key in the address.
    token: Secret | None = None
    ca_file: CaFile | None = None

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        check_url(self.url.get_secret_value(), "http", "https")
        if self.token and not re.fullmatch(r"[!-~]+", self.token.get_secret_value()):
            raise ValueError("`token` may hold only ASCII letters, digits and signs")
        return self


class ModbusSettings(Section):
    """Where the PLC reads the registers."""

    main_key = "port"

    host: Text = "127.0.0.1"
    port: Port = 5020


class PageSettings(Section):
    """Where a page listens, and who may open it."""

    main_key = "port"

    host: Text = "127.0.0.1"
    port: Port = 8080
    username: Text = "operator"
    password: Secret | None = None
    accounts: ExistingFile | None = None
    certificate: ExistingFile | None = None
    key: ExistingFile | None = None

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if self.password is None and not self.accounts and not is_loopback(self.host):
            raise ValueError("a page that other machines can reach needs a `password` or `accounts`")
        if self.password is not None and len(self.password) < MIN_PASSWORD_LENGTH:
            raise ValueError(f"`password` needs at least {MIN_PASSWORD_LENGTH} characters")
        if self.key and not self.certificate:
            raise ValueError("`key` needs a `certificate`")
        return self


class RecordingSettings(Settings):
    """The length of an alarm's clip, and the disk cap."""

    max_megabytes: float = Field(1000, gt=0)
    seconds_before: float = Field(15, ge=0, le=MAX_CLIP_SIDE_SECONDS)
    seconds_after: float = Field(10, ge=0, le=MAX_CLIP_SIDE_SECONDS)


def _locate_model(text: str) -> str:
    if "://" in text:  # It may hold a password, and the model's source is shown.
        raise ValueError("write a bundle's folder, or models:/NAME@ALIAS; a server goes under `registry:`")
    if not text.startswith("models:"):
        return str(Path(text).expanduser().absolute())
    if not FOLLOWED_ALIAS.fullmatch(text):
        raise ValueError("write a bundle's folder, or models:/NAME@ALIAS")
    return text


def _named(cameras: Any) -> Any:
    # A fault inside a camera is reported under its key, which must not be an address with a password.
    if not isinstance(cameras, dict) or any(re.search("[:@]", str(name)) for name in cameras):
        raise ValueError("write one `name: address` line for each camera, without a dash")
    return cameras


def _distinct(cameras: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """`1` and `"1"` are two keys to YAML, as are two spellings of an accent, but one name."""
    if any(source is None for source in _named(cameras).values()):
        raise ValueError("a camera has no address; within braces, put an address with a comma in quotes")
    valid = validate(cameras)
    if len(valid) < len(cameras):
        [(name, count)] = Counter(map(TypeAdapter(Name).validate_python, cameras)).most_common(1)
        raise ValueError(f"{count} cameras are named {name}; give each its own name")
    return valid


ModelSource = Annotated[Text, AfterValidator(_locate_model)]
Cameras = Annotated[dict[Name, CameraSettings], WrapValidator(_distinct)]


class NodeSettings(Settings):
    """The whole file."""

    name: Name = Field(default_factory=socket.gethostname)
    model: ModelSource
    shadow: ModelSource | None = None
    registry: RegistrySettings | None = None
    update_seconds: float = Field(30, ge=0.1, le=86_400)
    precision: Precision | None = None
    cameras: Cameras = Field(min_length=1, max_length=MAX_CAMERAS)
    state: Folder
    history_days: float = Field(365, ge=1, le=36_500)
    recordings: RecordingSettings = RecordingSettings()
    page: PageSettings = PageSettings()
    mqtt: MqttSettings | None = None
    webhook: WebhookSettings | None = None
    modbus: ModbusSettings | None = None

    @field_validator("shadow", "mqtt", "webhook", "modbus", mode="before")
    @classmethod
    def _is_filled_in(cls, content: Any) -> Any:
        if content is None:  # Else a bare `modbus:` would look switched on, and be off.
            raise ValueError("it is empty: fill it in, or remove the line")
        return content

    @model_validator(mode="after")
    def _can_reach_its_models(self) -> Self:
        if not self.registry and any(
            FOLLOWED_ALIAS.fullmatch(text or "") for text in (self.model, self.shadow)
        ):
            raise ValueError("a models:/ address needs `registry:`, the address of the MLflow server")
        return self


def load_settings(path: Path) -> NodeSettings:
    """Paths in the file count from its folder."""
    content = read_yaml(path)
    if isinstance(content, dict):
        content.setdefault("state", os.environ.get("STATE_DIRECTORY", f"{path.stem}-state"))
    with contextlib.chdir(path.parent):
        return validated(NodeSettings, content, path)


def load_analyses(path: Path) -> dict[str, Analysis]:
    """Reads no more than that, so that a replay needs none of the node's passwords."""
    content = read_yaml(path)
    try:
        listed = _named(content.get("cameras") if isinstance(content, dict) else None)
    except ValueError as error:
        raise MinefireError(f"{path}: cameras: {error}") from None
    cameras = {str(name): fields if isinstance(fields, dict) else {} for name, fields in listed.items()}
    if len(cameras) < len(listed):
        raise MinefireError(f"{path}: cameras: two have the same name")
    unread = CameraSettings.model_fields.keys() - Analysis.model_fields.keys()
    return {
        name: validated(
            Analysis, {key: fields[key] for key in fields if key not in unread}, f"{path}: {name}"
        )
        for name, fields in cameras.items()
    }


def load_analysis(path: Path, camera: str | None) -> Analysis:
    cameras = load_analyses(path)
    if camera is None and len(cameras) == 1:
        [camera] = cameras
    if camera not in cameras:
        raise MinefireError(f"{path}: give --camera one of {', '.join(cameras)}")
    return cameras[camera]
