"""Where models come from: an alias in the registry, or a folder that somebody carries in."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from minefire.core.bundle import MANIFEST_NAME, bundle_hash, read_manifest, verify_bundle
from minefire.core.files import atomic_file, atomic_folder
from minefire.edge.setting_types import reveal
from minefire.edge.settings import RegistrySettings
from minefire.runtime.fetch import RegistryClient
from minefire.runtime.locate import FOLLOWED_ALIAS


@dataclass(frozen=True)
class Offer:
    """The model that a source names at this moment."""

    name: str
    bundle_hash: str
    fetch: Callable[[Path], object]  # Puts the whole bundle in a folder, or nothing
    folder: Path | None = None  # Where it already is, if it is on this machine


def open_source(follows: str, registry: RegistrySettings | None) -> Callable[[], Offer]:
    """Returns a function that tells which model the node should have now."""
    alias = FOLLOWED_ALIAS.fullmatch(follows)
    if not (alias and registry):
        return partial(_in_folder, Path(follows))
    client = RegistryClient(
        registry.url, registry.username, reveal(registry.password), reveal(registry.token), registry.ca_file
    )
    return partial(_in_registry, client, *alias.groups())


def _in_registry(client: RegistryClient, name: str, alias: str) -> Offer:
    version = client.resolve(name, alias)
    return Offer(f"{name} v{version.version}", version.bundle_hash, partial(client.download, version))


def _in_folder(folder: Path) -> Offer:
    model, identity = read_manifest(folder).model, bundle_hash(folder)
    return Offer(f"{model} {identity[:8]}", identity, partial(_copy, folder), folder)


def _copy(source: Path, target: Path) -> None:
    """The node runs its own copy, so the stick can be pulled out."""
    manifest = verify_bundle(source)
    with atomic_folder(target) as scratch:
        for name in (*manifest.files, MANIFEST_NAME):
            with atomic_file(scratch / name) as copy:
                shutil.copyfile(source / name, copy)
