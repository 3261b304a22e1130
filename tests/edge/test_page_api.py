"""The page's HTTP server and API, on a real node."""

import socket
from contextlib import ExitStack

import httpx
import pytest

from minefire.core.errors import MinefireError
from minefire.edge.page.accounts import Accounts, account_line
from minefire.edge.settings import PageSettings
from support.browser import PASSWORD, accounts_file
from support.node import running_node

BOSS, VIEWER = ("shift-boss", PASSWORD), ("gatehouse", PASSWORD)


@pytest.fixture(scope="module")
def node(tmp_path_factory, bundle, fire_video):
    folder = tmp_path_factory.mktemp("node")
    page = {"password": PASSWORD, "accounts": accounts_file(folder / "accounts.yaml")}
    with running_node(folder, model=bundle, cameras={"belt": fire_video}, page=page) as node:
        node.alarm = f"/api/alarms/{node.wait_for_event('alarm_started')['id']}"
        yield node


def actions(node):
    return {
        f"{node.alarm}/acknowledge": {},
        f"{node.alarm}/mark": {"verdict": "true"},
        "/api/cameras/belt/masks": {"masks": [[[0.001 * corner, 0.001] for corner in range(64)]] * 32},
        "/api/cameras/belt/mute": {"minutes": 5, "reason": "welding"},
    }


def test_a_viewer_cannot_act_and_an_operator_is_recorded(node):
    for path, body in (actions(node) | {"/api/cameras/belt/try-masks": {"masks": []}}).items():
        assert node.http.post(path, json=body, auth=VIEWER).status_code == 403
    assert node.http.get("/api/alarms", auth=VIEWER).status_code == 200
    assert not any(event["by"] for event in node.events())

    for path, body in actions(node).items():
        node.http.post(path, json=body, auth=BOSS).raise_for_status()
    assert {event["type"] for event in node.events(by="shift-boss")} >= {
        "alarm_acknowledged",
        "alarm_marked",
        "masks_changed",
        "muted",
    }
    assert node.events("muted")[-1]["reason"] == "welding"
    node.post(f"{node.alarm}/mark", verdict=None)
    assert node.events("alarm_marked")[-1]["by"] == "operator"


@pytest.mark.parametrize("login", [("shift-boss", "another-password"), ("nobody", PASSWORD)])
def test_a_wrong_password_is_called_that(node, login):
    reply = node.http.get("/api/overview", auth=login)
    assert (reply.status_code, reply.text) == (401, "Wrong password or user name.")


def test_an_edit_of_the_accounts_counts_at_once_unless_it_is_broken(node):
    file, login = node.folder / "accounts.yaml", ("Süd 2", "p:a:s:s:w:o:r:d")
    others = file.read_text()

    def status_after(text):
        file.write_text(text)
        return node.http.get("/api/overview", auth=login).status_code

    assert status_after(others + account_line(login[0], "viewer", login[1])) == 200
    assert login[1] not in file.read_text()
    assert status_after("shift-boss: [") == 200
    assert "The accounts stay as they were" in node.log
    assert status_after(others) == 401


def test_a_plain_password_in_the_accounts_is_refused_and_not_repeated(tmp_path):
    (file := tmp_path / "accounts.yaml").write_text(
        "shift-boss: {role: operator, password_hash: my-secret-word}"
    )
    with pytest.raises(MinefireError, match=r"accounts.yaml: shift-boss.password_hash") as refusal:
        Accounts(PageSettings(accounts=file))
    assert "my-secret-word" not in str(refusal.value)


@pytest.mark.parametrize("query", ["limit=-1", "since=yesterday", "since=2027-01-01T00:00", "state=red"])
def test_a_bad_filter_is_named(node, query):
    reply = node.http.get(f"/api/alarms?{query}")
    assert (reply.status_code, reply.text.partition(":")[0]) == (422, query.partition("=")[0])


@pytest.mark.parametrize("sent", [b"", b"GET / HTTP/1.1\r\n"])
def test_idle_connections_do_not_lock_the_page_out(node, sent):
    with ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection(("127.0.0.1", node.port), 120)) for _ in range(200)
        ]
        for connection in idle:
            connection.sendall(sent)
        for _ in range(50):
            stack.enter_context(socket.create_connection(("127.0.0.1", node.port), 120))
        assert httpx.get(node.url, auth=node.auth, timeout=120, trust_env=False).status_code == 200
