import traceback
import warnings
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minefire.core.errors import MinefireError
from minefire.edge.settings import CameraSettings, load_settings

CAMERA = "cameras: {belt: 'rtsp://camera.example/1'}\n"


def load(folder, text):
    (folder / "node.yaml").write_text(text, encoding="utf-8")
    return load_settings(folder / "node.yaml")


def test_a_short_file_gets_safe_defaults_and_paths_count_from_its_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("STATE_DIRECTORY", raising=False)
    (tmp_path / "a.mp4").touch()
    node = load(tmp_path, "model: bundle\ncameras:\n  1: a.mp4\n  usb: 0\nmodbus: 502\n")
    assert (node.model, node.state) == (str(tmp_path / "bundle"), tmp_path / "node-state")
    addresses = {name: camera.address() for name, camera in node.cameras.items()}
    assert addresses == {"1": str(tmp_path / "a.mp4"), "usb": "/dev/video0"}
    assert node.page.host == node.modbus.host == "127.0.0.1"


def test_names_may_be_in_any_script(tmp_path):
    node = load(tmp_path, "name: fo\u0308rder\nmodel: bundle\ncameras: {खदान: 0, 巷道: 1}\n")
    assert (node.name, *node.cameras) == ("f\u00f6rder", "खदान", "巷道")


def test_the_example_loads_and_shows_no_secret(monkeypatch):
    for name in ("REGISTRY_PASSWORD", "CAMERA_PASSWORD", "MINEFIRE_NODE_PASSWORD"):
        monkeypatch.setenv(name, "hunter2-hunter2")
    monkeypatch.setenv("WEBHOOK_URL", "https://hooks.example/hunter2")
    node = load_settings(Path(__file__).parents[2] / "infra/node.example.yaml")
    assert node.cameras["belt-3"].address() == "rtsp://viewer:hunter2-hunter2@192.0.2.31/stream1"
    assert "hunter2" not in repr(node) + node.model_dump_json()


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="$"), min_size=1))
def test_any_password_survives_in_the_address(password):
    camera = CameraSettings(source="rtsp://camera.example:554/a?b=c", username="a@b", password=password)
    parts = urlsplit(camera.address())
    assert (unquote(parts.username), unquote(parts.password)) == ("a@b", password)
    assert (parts.hostname, parts.port, parts.query) == ("camera.example", 554, "b=c")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cameras: {}", "cameras"),
        ("cameras: ['rtsp://u:hunter2@camera.example']", "without a dash"),
        ("cameras: {a: 'rtsp://u:hunter2#x@camera.example'}", "goes under `password:`"),
        ("cameras: {a: 'u:hunter2@camera.example/1'}", "starts with rtsp://"),
        ("cameras: {a: 'ftp://u:hunter2@camera.example'}", "rtsp://"),
        ("cameras: {'rtsp://u:hunter2@camera.example': }", "name"),
        ("cameras: {a/b: 0}", "a name has"),
        ("cameras: {a: {source: 0, username: u, password: 0123}}", "in quotes"),
        ("cameras: {a: {source: 0, sensitivty: low}}", "sensitivty: unknown key"),
        ("cameras: {a: 'rtsp://u:${NOT_SET_ANYWHERE}@camera.example'}", "NOT_SET_ANYWHERE is not set"),
        (CAMERA + "page: {host: 0.0.0.0}", "needs a `password`"),
        (CAMERA + "page: {password: hunter2}", "at least 12"),
        (CAMERA + "shadow: models:/a@challenger", "needs `registry:`"),
        (CAMERA + "shadow: models:/a/3", "NAME@ALIAS"),
        (CAMERA + "registry: https://u:hunter2@registry.example", "keep the user name and password out"),
        (CAMERA + "mqtt: {url: 'mqtts://broker.example', ca_file: node.yaml}", "PEM"),
        (CAMERA + "webhook: https://hooks..example/hunter2", "not a valid address"),
        (CAMERA + "modbus:", "it is empty"),
        ("cameras: {1: 0, '1': 1}", "2 cameras are named 1"),
        ("cameras: {fo\u0308rder: 0, f\u00f6rder: 1}", "2 cameras are named f\u00f6rder"),
        ("cameras: {a: rtsp://camera.example/?key=a,hunter2}", "in quotes"),
        (CAMERA + "shadow: https://u:hunter2@registry.example/model", "goes under `registry:`"),
        (CAMERA + "page:\n  password: #hunter2", "in quotes"),
        (CAMERA + "page:\n  password: &hunter2", "in quotes"),
        (CAMERA + "page:\n  password: !hunter2", "line 4"),
        (CAMERA + "page: {password:hunter2}", "page: has an unknown key"),
    ],
)
def test_a_mistake_is_named_and_no_password_is(tmp_path, text, words):
    with pytest.raises(MinefireError) as refusal:
        load(tmp_path, f"model: bundle\n{text}\n")
    assert words in str(refusal.value)
    assert "node.yaml" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


SIGNS = [
    *"!&*%@`|>[]{},#?:-'\"\\<=. \t\n",
    "!!",
    "!!int ",
    "!!bool ",
    "!!float ",
    "!!binary ",
    "!!timestamp ",
    "&hunter2 ",
]
LAYOUTS = [
    "cameras:\n  a:\n    source: 0\n    username: u\n    password: PW\n  b:\n    source: 1\n    password: PW",
    "cameras: {a: {source: 0, username: u, password: PW}}",
    CAMERA + "webhook: {url: 'http://hooks.example', token:PW}",
]


@pytest.mark.parametrize("layout", LAYOUTS, ids=["block", "flow", "no space"])
def test_no_error_or_warning_shows_a_mistyped_password(tmp_path, layout):
    for password in [
        form.format(sign) for sign in SIGNS for form in ("{}hunter2", "x{}hunter2", "{0}hunter2{0}")
    ]:
        with warnings.catch_warnings(record=True, action="always") as warned:
            try:
                shown = repr(load(tmp_path, f"model: bundle\n{layout.replace('PW', password)}\n"))
            except MinefireError as error:
                shown = "".join(traceback.format_exception(error))
        assert "hunter2" not in shown + str([str(warning.message) for warning in warned]), password
