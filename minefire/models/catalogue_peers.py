"""The peers."""

from minefire.models.entry import Entry

PEERS: list[Entry] = []
