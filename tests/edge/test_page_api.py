"""The page's HTTP server and API, on a real node."""

import socket
from contextlib import ExitStack

import httpx
import pytest

from support.node import running_node


@pytest.fixture(scope="module")
def node(tmp_path_factory, bundle, calm_video):
    with running_node(tmp_path_factory.mktemp("node"), model=bundle, cameras={"belt": calm_video}) as node:
        yield node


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
        assert httpx.get(node.url, timeout=120, trust_env=False).status_code == 200
