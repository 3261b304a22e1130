"""Keeps a working model in service: fetch, verify, probe, swap between alarms, and go back on failure."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from minefire.core.bundle import Precision, verify_bundle
from minefire.core.errors import MinefireError, TransientError
from minefire.edge.settings import RegistrySettings
from minefire.edge.status import ModelStatus
from minefire.edge.updates.model import Model, ModelFailedError
from minefire.edge.updates.sources import Offer, open_source
from minefire.edge.updates.store import MAX_STRIKES, ModelStore, StoredModel
from minefire.edge.workers import BackOff, Stop

TRIAL_SECONDS = 60  # A model that has served this long is one to go back to.
_MOST_POLLS_SKIPPED = 32

log = logging.getLogger(__name__)


class Updater:
    """Follows one model source."""

    def __init__(
        self,
        follows: str,
        folder: Path,
        registry: RegistrySettings | None = None,
        precision: Precision | None = None,
        threads: int = 1,
        on_change: Callable[[Model, str], object] = lambda model, why: None,
    ) -> None:
        self.follow(follows, registry)
        self._store = ModelStore(folder)
        self._precision, self._threads, self._on_change = precision, threads, on_change
        self._lock = threading.RLock()  # Guards the store and the swap; never held while a model loads.
        self._polling = threading.Lock()
        self._scratch: TemporaryDirectory[str] | None = None
        self._rolling_back = threading.Lock()
        self._waiting: Model | None = None
        self._active_since = 0.0
        self._refused: str | None = None
        self._polls_to_skip, self._skipping = 0.0, BackOff(1, _MOST_POLLS_SKIPPED)
        self._failure = "the node crashed or hung while it ran"
        self.active: Model | None = None
        self.trouble: str | None = None  # Why the node does not have the model that it should

    def follow(self, follows: str, registry: RegistrySettings | None) -> None:
        """The present model serves until the new source's is ready."""
        self._follows, self._source = follows, open_source(follows, registry)

    def boot(self) -> None:
        """Starts a stored model, with no network."""
        for entry in self._store.bootable():
            if model := self._load_stored(entry):
                self._activate(model, "from this node's disk")
                return

    def run(self, stop: Stop, every: Callable[[], float]) -> None:
        """Polls at once when the source changes, and else at the interval that `every` gives."""
        asked, asked_at = None, 0.0
        while not stop.is_set():
            if asked is not self._source or time.monotonic() - asked_at >= every():
                asked = self._source
                with self._polling:  # After a reload, an earlier thread may still be downloading.
                    self.poll()
                asked_at = time.monotonic()
            stop.wait(0.1)

    def poll(self) -> None:
        """Makes the source's model ready. `swap` puts it into service."""
        try:
            offer = self._source()
        except (MinefireError, OSError) as error:
            self.trouble = str(error)
            return
        if offer.bundle_hash == self._refused and self._polls_to_skip > 0:
            self._polls_to_skip -= 1
            return
        try:
            self.trouble, self._refused = self._prepare(offer), None
        except TransientError as error:
            self.trouble = f"{offer.name} has not arrived yet: {error}"
        except (MinefireError, OSError) as error:
            if offer.bundle_hash != self._refused:
                self._skipping.reset()
            self._refused, self._polls_to_skip = offer.bundle_hash, self._skipping.next() - 1
            self.trouble = f"{offer.name} was refused: {error}"

    def swap(self, during_alarm: bool) -> None:
        """The old model serves until this moment, so there is no gap."""
        with self._lock:
            if self._waiting and not (during_alarm and self.active):
                model, self._waiting = self._waiting, None
                self._activate(model, f"from {self._follows}")
            elif self.active and time.monotonic() - self._active_since > TRIAL_SECONDS:
                identity = self.active.bundle_hash
                if self._store.is_on_trial(identity) and not self._store.has_struck_out(identity):
                    self._store.end_trial(identity)

    def report_failure(self, model: Model, reason: str) -> None:
        """Goes back to the last good model, even during an alarm: the failed one sees nothing."""
        with self._rolling_back:
            with self._lock:
                if model is not self.active:
                    return
                self._failure = reason
                if not self._store.has_struck_out(model.bundle_hash):
                    self._store.strike(model.bundle_hash, MAX_STRIKES)
                others = [e for e in self._store.bootable() if not self._store.has_struck_out(e.bundle_hash)]
            if replacement := self._waiting or next(filter(None, map(self._load_stored, others)), None):
                with self._lock:
                    self._waiting = None
                    self._activate(replacement, f"because {model.name} failed: {reason}")

    def close(self) -> None:
        """A clean stop shows that no model on trial has crashed the node."""
        with self._lock:
            self._store.reset_strikes()

    def status(self) -> ModelStatus:
        active, waiting = self.active, self._waiting
        return ModelStatus(
            follows=self._follows,
            name=active.name if active else None,
            bundle_hash=active.bundle_hash if active else None,
            engine=active.detector.engine if active else None,
            waiting=waiting.name if waiting else None,
        )

    def _prepare(self, offer: Offer) -> str | None:
        """Returns what is wrong, if the model can run but not be stored."""
        with self._lock:
            if self._waiting and self._waiting.bundle_hash != offer.bundle_hash:
                self._waiting = None
            self._store.remove_unused(offer.bundle_hash)
            is_loaded = offer.bundle_hash in [
                model.bundle_hash for model in (self.active, self._waiting) if model
            ]
            if not is_loaded and self._store.has_struck_out(offer.bundle_hash):
                raise MinefireError(f"it failed on this node: {self._failure}. A restart tries it again.")
        folder, trouble = self._store.bundle_folder(offer.bundle_hash), None
        try:
            if not is_loaded and folder.exists() and not _is_whole(folder):
                shutil.rmtree(folder)
            if not folder.exists():
                offer.fetch(folder)
        except OSError as error:
            if self.active and not is_loaded:
                raise
            trouble = f"{offer.name} runs, but cannot be stored: {error.strerror}. Check the node's disk."
        if not is_loaded:
            self._load_offered(offer, self._elsewhere(offer) if trouble else folder)
        return trouble

    def _elsewhere(self, offer: Offer) -> Path:
        """A node with no model must not stay blind for want of its disk."""
        if offer.folder:
            return offer.folder
        self._scratch = TemporaryDirectory()
        offer.fetch(folder := Path(self._scratch.name, "bundle"))
        return folder

    def _load_offered(self, offer: Offer, folder: Path) -> None:
        with self._lock:
            self._store.strike(offer.bundle_hash)
        try:
            self._waiting = Model.load(offer.name, offer.bundle_hash, folder, self._precision, self._threads)
        except ModelFailedError:
            with self._lock:
                self._store.strike(offer.bundle_hash, -1)  # The process lived through it.
            shutil.rmtree(self._store.bundle_folder(offer.bundle_hash), ignore_errors=True)
            raise

    def _load_stored(self, entry: StoredModel) -> Model | None:
        folder = self._store.bundle_folder(entry.bundle_hash)
        with self._lock:
            if self._store.is_on_trial(entry.bundle_hash):
                self._store.strike(entry.bundle_hash)
        try:
            return Model.load(entry.name, entry.bundle_hash, folder, self._precision, self._threads)
        except ModelFailedError as error:
            log.error("The stored model %s cannot run: %s", entry.name, error)
            return None

    def _activate(self, model: Model, why: str) -> None:
        with self._lock:
            self._store.make_current(StoredModel(name=model.name, bundle_hash=model.bundle_hash))
            self.active, self._active_since = model, time.monotonic()
        self._on_change(model, why)


def _is_whole(folder: Path) -> bool:
    try:
        verify_bundle(folder)
    except MinefireError:
        return False
    return True
