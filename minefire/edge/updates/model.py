"""A model that has proved itself on this hardware."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from minefire.alarms.model import Verify
from minefire.alarms.monitor import AlarmMonitor
from minefire.core.bundle import Precision, bundle_hash
from minefire.core.detections import Detections
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels
from minefire.runtime.detector import Detector
from minefire.runtime.verifier import verify_in


class ModelFailedError(MinefireError):
    """The engines raise unrelated types. None of them may end a node that has another model to run."""


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    bundle_hash: str
    detector: Detector
    verify: Verify | None = None
    verifier_problem: str | None = None  # Why the bundle's verifier could not be loaded

    @classmethod
    def load(
        cls, name: str, expected_hash: str, folder: Path, precision: Precision | None, threads: int
    ) -> Self:
        """Checks the hashes, then runs the probe frames."""
        try:
            if bundle_hash(folder) != expected_hash:
                raise MinefireError(f"{folder}: not the bundle that was asked for")
            detector = Detector.load(folder, precision=precision, threads=threads)
            detector.check_probes()
        except Exception as error:
            raise ModelFailedError(_brief(error)) from error
        try:
            verifier = detector.verifier
        except MinefireError as error:  # Alarms are then confirmed without it.
            return cls(name, expected_hash, detector, verifier_problem=_brief(error))
        # One worker serves every camera, which bounds what the verifier can take from the detector.
        verify = verify_in(ThreadPoolExecutor(1, "verifier"), verifier) if verifier else None
        return cls(name, expected_hash, detector, verify)

    def configure(self, monitor: AlarmMonitor) -> AlarmMonitor:
        """Gives a camera's monitor this bundle's parts."""
        manifest = self.detector.manifest
        monitor.set_model(manifest.alarm_thresholds, manifest.confirmation, self.verify, self.detect)
        return monitor

    def detect(self, frame: Pixels, min_score: float, size: int | None = None) -> Detections:
        try:
            return self.detector(frame, min_score, size)
        except Exception as error:
            raise ModelFailedError(_brief(error)) from error


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:500].rstrip(".") or type(error).__name__
