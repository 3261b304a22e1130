"""The models on a node's disk: which one runs, which to go back to, and which are on trial.

`state.json` is replaced in one step and names only bundles that are whole, so a kill at any moment leaves
a model to boot from.
"""

import logging
import shutil
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from minefire.core.files import write_atomically
from minefire.core.formats import parse_versioned

FORMAT_VERSION = 1
MAX_STRIKES = 3

log = logging.getLogger(__name__)


class StoredModel(BaseModel):
    """A model on the node's disk."""

    name: str
    bundle_hash: str = Field(pattern=r"^[0-9a-f]{64}$")


class _State(BaseModel):
    format_version: int = FORMAT_VERSION
    current: StoredModel | None = None
    last_good: StoredModel | None = None
    # Models on trial, and how often each was started without a clean end. A model that crashes the
    # whole process cannot report it, so the strike is written first.
    strikes: dict[str, int] = {}


class ModelStore:
    """The bundles in a folder, and its `state.json`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder, folder / "state.json"
        self._state = self._read()

    def bundle_folder(self, bundle_hash: str) -> Path:
        return self._folder / bundle_hash / "bundle"  # A download's parts lie beside it.

    def bootable(self) -> list[StoredModel]:
        """Best first. A model that has struck out is still better than none."""
        stored = [entry for entry in (self._state.current, self._state.last_good) if entry]
        return sorted(stored, key=lambda entry: self.has_struck_out(entry.bundle_hash))

    def is_on_trial(self, bundle_hash: str) -> bool:
        return bundle_hash in self._state.strikes

    def has_struck_out(self, bundle_hash: str) -> bool:
        return self._state.strikes.get(bundle_hash, 0) >= MAX_STRIKES

    def strike(self, bundle_hash: str, count: int = 1) -> None:
        self._state.strikes[bundle_hash] = min(self._state.strikes.get(bundle_hash, 0) + count, MAX_STRIKES)
        self._save()

    def end_trial(self, bundle_hash: str) -> None:
        del self._state.strikes[bundle_hash]
        self._save()

    def reset_strikes(self) -> None:
        self._state.strikes = dict.fromkeys(self._state.strikes, 0)
        self._save()

    def make_current(self, entry: StoredModel) -> None:
        state = self._state
        if state.current and state.current.bundle_hash != entry.bundle_hash:
            is_good = not self.is_on_trial(state.current.bundle_hash)
            if is_good or state.last_good in (None, entry):
                state.last_good = state.current
        state.current = entry
        self._save()

    def remove_unused(self, wanted: str) -> None:
        """Removes every model but the wanted one and the two that can be booted."""
        kept = {wanted, *(entry.bundle_hash for entry in self.bootable())}
        unwanted = [path for path in self._folder.glob("*") if path != self._file and path.name not in kept]
        if not unwanted:
            return
        self._state.strikes = {key: count for key, count in self._state.strikes.items() if key in kept}
        if self._save():  # Else the file on disk may still name one of them.
            for path in unwanted:
                shutil.rmtree(path) if path.is_dir() else path.unlink()

    def _read(self) -> _State:
        try:
            return parse_versioned(_State, self._file.read_bytes(), FORMAT_VERSION, self._file)
        except (FileNotFoundError, NotADirectoryError):
            return _State()
        except (ValidationError, OSError):
            log.error("%s cannot be read. The node waits for its model source.", self._file)
            return _State()

    def _save(self) -> bool:
        """A full disk must not keep a model from running."""
        try:
            write_atomically(self._file, self._state.model_dump_json(indent=2))
        except OSError as error:
            log.error("%s cannot be written: %s", self._file, error.strerror)
            return False
        return True
