import socket

import pytest

from minefire.core.errors import MinefireError
from minefire.pipeline.processes.servers import Address, check_access


@pytest.mark.parametrize(("password", "words"), [("", "Set MINEFIRE_PASSWORD"), ("short", "12 characters")])
def test_any_address_but_loopback_needs_a_real_password(monkeypatch, password, words):
    monkeypatch.setenv("MINEFIRE_PASSWORD", password)
    with pytest.raises(MinefireError, match=words):
        check_access(Address("0.0.0.0", 0))


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(MinefireError, match=f"port {port}"):
            check_access(Address("127.0.0.1", port))
