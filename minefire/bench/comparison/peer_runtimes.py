"""The peer's exported model on each runtime here, without the cost of Ultralytics' predictor."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
from onnxruntime.quantization import QuantType, quantize_static

from minefire.core.images import Pixels
from minefire.core.letterbox import letterbox
from minefire.export.quantize import CalibrationReader
from minefire.runtime.engines import import_openvino, is_x86

_CONFIDENCE = 0.25


def _input(frame: Pixels, size: int) -> Any:
    return cv2.dnn.blobFromImage(letterbox(frame, size, 32).pixels, 1 / 255, swapRB=True)


def _detect(run: Callable[[Any], Any], frame: Pixels, size: int) -> object:
    return np.nonzero(run(_input(frame, size))[0][0, 4:] > _CONFIDENCE)


def _onnx_runtime(model: Path, provider: str) -> Callable[[Any], Any]:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Or it would slow the next one.
    session = onnxruntime.InferenceSession(model, options, [provider], enable_fallback=False)
    dtype = np.float16 if "float16" in session.get_inputs()[0].type else np.float32
    return lambda images: session.run(None, {"images": images.astype(dtype, copy=False)})


def _openvino(model: Path) -> Callable[[Any], Any]:
    compiled = import_openvino().compile_model(model, "CPU", {"PERFORMANCE_HINT": "LATENCY"})
    return partial(compiled.create_infer_request().infer, share_inputs=True, share_outputs=True)


def ways_to_detect(model: Path, frame: Pixels, size: int, on_gpu: bool) -> dict[str, Callable[[], object]]:
    if on_gpu:
        runs = {"ONNX Runtime in FP16 on CUDA": _onnx_runtime(model, "CUDAExecutionProvider")}
    else:
        int8 = model.with_suffix(".int8.onnx")
        logging.disable(logging.WARNING)
        feeds = CalibrationReader([{"images": _input(frame, size)}])
        quantize_static(
            model,
            int8,
            feeds,
            op_types_to_quantize=["Conv"],
            per_channel=True,
            activation_type=QuantType.QUInt8,
        )
        runs = {}
        for precision, file in (("floating point", model), ("INT8", int8)):
            runs[f"ONNX Runtime in {precision}"] = _onnx_runtime(file, "CPUExecutionProvider")
            if is_x86():
                runs[f"OpenVINO in {precision}"] = _openvino(file)
    return {name: partial(_detect, run, frame, size) for name, run in runs.items()}
