"""Turns what a user calls a bundle into a folder."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from minefire.core.bundle import bundle_hash
from minefire.core.errors import MinefireError

_MODEL = r"models:/([^/@]+)"
FOLLOWED_ALIAS = re.compile(rf"{_MODEL}@([\w-]+)")
_FIXED_VERSION = re.compile(rf"{_MODEL}/(\d+)")


def fetch_bundle(uri: str, folder: Path) -> None:
    """Downloads from the server in MLFLOW_TRACKING_URI, or else from this workspace's registry."""
    parts = FOLLOWED_ALIAS.fullmatch(uri) or _FIXED_VERSION.fullmatch(uri)
    if parts is None:
        raise MinefireError(f"{uri}: expected models:/NAME@ALIAS or models:/NAME/VERSION.")
    name, reference = parts.groups()
    url = os.environ.get("MLFLOW_TRACKING_URI", "")
    if not url.startswith(("http://", "https://")):
        from minefire.registry.store import download_version

        download_version(name, reference, folder)
        return

    from minefire.runtime.fetch import RegistryClient

    client = RegistryClient(
        url,
        username=os.environ.get("MLFLOW_TRACKING_USERNAME"),
        password=os.environ.get("MLFLOW_TRACKING_PASSWORD"),
        token=os.environ.get("MLFLOW_TRACKING_TOKEN"),
        ca_file=os.environ.get("MLFLOW_TRACKING_SERVER_CERT_PATH"),
    )
    with client:
        client.download(client.resolve(name, reference), folder)


def locate_bundle(bundle: str | Path) -> Path:
    """A folder stands for itself. A registered model is downloaded into the user's cache."""
    if not str(bundle).startswith("models:"):
        return Path(bundle)
    cache = user_cache_path("minefire", ensure_exists=True) / "bundles"
    cache.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=cache) as scratch:
        fetched = Path(scratch) / "bundle"
        fetch_bundle(str(bundle), fetched)
        # Named by content, so that a moved alias cannot change the files under a running detector.
        folder = cache / bundle_hash(fetched)
        folder.mkdir(exist_ok=True)
        for file in fetched.iterdir():
            file.replace(folder / file.name)
    return folder
