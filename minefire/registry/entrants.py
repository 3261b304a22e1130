"""A run's candidates, and whether the gate has seen them. It imports little, as most runs need no more."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from minefire.registry.aliases import champion_label
from minefire.registry.store import Registry, Version


class Entrant(NamedTuple):
    version: Version
    bundle: Path


def is_reviewed(registry: Registry, entrants: Sequence[Entrant], conditions: str) -> bool:
    """Whether these versions have met this champion under these conditions."""
    key = _review_key(registry, entrants, conditions)
    return all(entrant.version.tags.get("review") == key for entrant in entrants)


def mark_reviewed(registry: Registry, entrants: Sequence[Entrant], conditions: str) -> None:
    key = _review_key(registry, entrants, conditions)
    for entrant in entrants:
        registry.tag(entrant.version, review=key)


def _review_key(registry: Registry, entrants: Sequence[Entrant], conditions: str) -> str:
    numbers = sorted(entrant.version.number for entrant in entrants)
    return hashlib.sha256(f"{numbers} {champion_label(registry)} {conditions}".encode()).hexdigest()[:16]
