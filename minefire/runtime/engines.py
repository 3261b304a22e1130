"""Runs a bundle's ONNX file on the best engine that this machine has."""

import importlib
import os
import platform
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from minefire.core.errors import MinefireError
from minefire.core.parallel import WORKERS

Outputs = tuple[NDArray[np.float32], NDArray[np.float32]]
# Compiling takes about a second, and saves about a millisecond a frame. A camera will repay that.
FRAMES_BEFORE_COMPILING, _BULK_FRAMES_BEFORE_COMPILING = 32, 2000
_CUDA = "CUDAExecutionProvider"
# Under load a compile takes many seconds, for which a camera must not go unwatched.
_compiler = ThreadPoolExecutor(1, "compile")


class Engine(Protocol):
    """Runs one ONNX model."""

    name: str
    device: str
    bulk: bool  # Set up for many images at once, and not for the soonest answer to one

    def run(self, image: NDArray[np.uint8]) -> Outputs:
        """From [1, height, width, 3] to boxes [N, 4] and scores [N, classes]. Thread-safe."""


class OnnxRuntime:
    """Runs on any CPU, or on CUDA."""

    name, bulk = "ONNX Runtime", False

    def __init__(self, model: Path, threads: int | None = None, cuda: bool = False) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or _thread_limit()
        options.log_severity_level = 4 if cuda else 3
        # Waiting threads would otherwise burn the cores that decode the next frame.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers = [_CUDA, "CPUExecutionProvider"] if cuda else ["CPUExecutionProvider"]
        try:
            self._session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
        except Exception as error:  # Its error classes share no other base.
            raise MinefireError(f"{model}: ONNX Runtime cannot load it: {error}") from error
        self.device = "CUDA" if _CUDA in self._session.get_providers() else "CPU"

    def run(self, image: NDArray[np.uint8]) -> Outputs:
        try:
            boxes, scores = self._session.run(["boxes", "scores"], {"image": image})
        except Exception as error:
            raise MinefireError(f"ONNX Runtime cannot run the model: {error}") from error
        return boxes[0], scores[0]


class OpenVino:
    """Starts with a graph for any shape, and compiles a quicker one for a shape that keeps coming."""

    name, device = "OpenVINO", "CPU"
    _MOST_SHAPES = 4
    # Its bindings set themselves up during a process's first run, and deadlock if two threads make it.
    _first_run_lock: AbstractContextManager[Any] = threading.Lock()

    def __init__(
        self, model: Path, threads: int | None = None, bulk: bool = False, compile_shapes: bool = True
    ) -> None:
        self._core = import_openvino().Core()
        self._options = {
            "PERFORMANCE_HINT": "LATENCY",
            # Its default, bfloat16, would round box edges to several pixels.
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads or _thread_limit(),
            "ENABLE_CPU_PINNING": False,
        }
        self.bulk = bulk
        if bulk:
            self._options["NUM_STREAMS"] = min(threads or _thread_limit() or WORKERS, WORKERS)
        self._patience = _BULK_FRAMES_BEFORE_COMPILING if bulk else FRAMES_BEFORE_COMPILING
        if not compile_shapes:  # A transformer would gain nothing, and each graph holds its weights again.
            self._patience = 0
        self._seen: Counter[tuple[int, ...]] = Counter()
        self._lock, self._local = threading.Lock(), threading.local()
        try:
            self._model = self._core.read_model(model)
            self._compiled: dict[Any, Any] = {
                None: self._core.compile_model(self._model, "CPU", self._options)
            }
        except RuntimeError as error:
            raise MinefireError(f"{model}: OpenVINO cannot load it: {error}") from error

    def _compile(self, shape: tuple[int, ...]) -> None:
        """If this fails, the graph for any shape stays in use."""
        if len(self._compiled) <= self._MOST_SHAPES:
            fixed = self._model.clone()
            fixed.reshape(list(shape))
            self._compiled[shape] = self._core.compile_model(fixed, "CPU", self._options)

    def _request(self, shape: tuple[int, ...]) -> Any:
        with self._lock:
            self._seen[shape] += 1
            if self._seen[shape] == self._patience:
                _compiler.submit(self._compile, shape)
        key = shape if shape in self._compiled else None
        requests = vars(self._local).setdefault("requests", {})
        if key not in requests:
            requests[key] = self._compiled[key].create_infer_request()
        return requests[key]

    def run(self, image: NDArray[np.uint8]) -> Outputs:
        try:
            with OpenVino._first_run_lock:
                found = self._request(image.shape).infer(image, share_inputs=True)
                OpenVino._first_run_lock = nullcontext()
        except RuntimeError as error:
            raise MinefireError(f"OpenVINO cannot run the model: {error}") from error
        return found["boxes"][0], found["scores"][0]


def wait_for_compiles() -> None:
    """Call it after a warm-up and before timing anything."""
    _compiler.submit(lambda: None).result()


def is_x86() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


def cpu_engine(
    model: Path, threads: int | None = None, bulk: bool = False, compile_shapes: bool = True
) -> Engine:
    """OpenVINO is the quicker on x86, and is installed only there."""
    return OpenVino(model, threads, bulk, compile_shapes) if is_x86() else OnnxRuntime(model, threads)


def cuda_engine(model: Path) -> Engine | None:
    """None unless CUDA really took the model: onnxruntime-gpu offers it even without a card."""
    if not any(metadata.distributions(name="onnxruntime-gpu")):
        return None
    import onnxruntime

    onnxruntime.preload_dlls()
    engine = OnnxRuntime(model, cuda=True)
    if engine.device != "CUDA":
        raise MinefireError("ONNX Runtime found no working card and driver")
    return engine


def _thread_limit() -> int:
    """Zero leaves the choice to the engine."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdigit() else 0


def import_openvino() -> ModuleType:
    # Importing it sends a telemetry event, unless it believes that it runs in CI.
    before = os.environ.get("CI")
    os.environ["CI"] = "true"
    try:
        return importlib.import_module("openvino")
    finally:
        if before is None:
            del os.environ["CI"]
        else:
            os.environ["CI"] = before
