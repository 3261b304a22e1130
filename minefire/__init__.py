"""Fire and smoke detection, from labelled images to an alarm on an edge node."""

from typing import TYPE_CHECKING, Any

from minefire.core.telemetry import switch_off_telemetry

if TYPE_CHECKING:
    from minefire.runtime.detector import Detector

__version__ = "0.1.0"
__all__ = ["Detector", "__version__"]

switch_off_telemetry()


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `minefire --help` does not load OpenCV.
    if name == "Detector":
        from minefire.runtime.detector import Detector

        return Detector
    raise AttributeError(f"module 'minefire' has no attribute {name!r}")
