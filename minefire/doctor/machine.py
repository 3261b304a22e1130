"""The hardware, and the engines that use it."""

import os
import platform
import shutil
from collections.abc import Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.doctor.findings import Finding, attempt
from minefire.runtime.engines import import_openvino, is_x86

_LEAST_FREE_GB = 2
_GPU_INSTALL = 'In a new environment, run pip install ".[edge-gpu]" or ".[pipeline-gpu]".'


def has_pipeline() -> bool:
    return all(map(find_spec, ("torch", "dvc", "mlflow", "prefect")))


def _is_installed(distribution: str) -> bool:
    return any(metadata.distributions(name=distribution))


def _hardware() -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return f"{os.cpu_count()} {platform.machine()} cores, {memory / 2**30:.0f} GB of memory"


def _disk() -> str:
    free = shutil.disk_usage(Path.cwd()).free / 2**30
    if free < _LEAST_FREE_GB:
        raise MinefireError(f"only {free:.1f} GB are free in {Path.cwd()}")
    return f"{free:.0f} GB free in {Path.cwd()}"


def _cpu_engine() -> str:
    if not is_x86():
        import onnxruntime

        return f"ONNX Runtime {onnxruntime.__version__}"
    processor = import_openvino().Core().get_property("CPU", "FULL_DEVICE_NAME")
    return f"OpenVINO {metadata.version('openvino')} on {processor.strip()}"


def _gpu_engine() -> Finding:
    subject, has_card = "Detection on a GPU", shutil.which("nvidia-smi") is not None
    if _is_installed("onnxruntime-gpu") and _is_installed("onnxruntime"):
        return Finding(
            subject, "problem", "onnxruntime and onnxruntime-gpu overwrite each other", _GPU_INSTALL
        )
    if not has_card:
        return Finding(subject, "note", "there is no NVIDIA driver, so the CPU is used")
    if not _is_installed("onnxruntime-gpu"):
        return Finding(subject, "note", "there is an NVIDIA driver, but no onnxruntime-gpu", _GPU_INSTALL)
    return Finding(subject, "ok", "onnxruntime-gpu is installed. The model's line says if CUDA took it.")


def _training() -> Finding:
    if not has_pipeline():
        return Finding(
            "Training", "note", 'not installed. A node needs none; otherwise install ".[pipeline]".'
        )
    from minefire.training.hardware import set_up_hardware

    return Finding("Training", "ok", f"on {set_up_hardware()}")


def check_machine() -> Iterator[Finding]:
    yield attempt("Hardware", _hardware)
    yield attempt("Disk", _disk, "Free some space. In a workspace, `dvc gc -w` drops old versions' data.")
    yield attempt("Detection on the CPU", _cpu_engine)
    yield _gpu_engine()
    yield _training()
