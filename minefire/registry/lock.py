"""One change to a registered model at a time, across machines.

MLflow cannot compare and set an alias, but the names of its models are unique: whoever manages to
create one with the lock's name holds the lock.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from minefire.registry.store import Registry

LOCK_SECONDS = 60  # The lock covers a few requests, so an older one belongs to a killed process.


@contextmanager
def locked(registry: Registry) -> Iterator[None]:
    lock = f"{registry.name}.lock"
    first_seen: dict[int, float] = {}  # By our own clock, which may disagree with the server's
    while not registry.create_model(lock):
        if held := registry.find_model(lock):
            since = first_seen.setdefault(held.creation_timestamp, time.monotonic())
            if time.monotonic() - since > LOCK_SECONDS:
                registry.client.delete_registered_model(lock)
        time.sleep(0.25)
    try:
        yield
    finally:
        registry.client.delete_registered_model(lock)
