"""Imports an Ultralytics ONNX detector, by giving its graph a bundle's input and outputs."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

from minefire.core.bundle import Preprocessing
from minefire.core.errors import MinefireError
from minefire.core.settings import validated

_MIN_OPSET = 11
_CXCYWH_TO_XYXY = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]], np.float32)
_EXPORT_AGAIN = "Import the .pt file, or what `yolo export format=onnx dynamic=True` makes of it."


class OnnxSource:
    """A graph that `yolo export` wrote, with its class names and input size in the metadata."""

    def __init__(self, path: Path, image_size: int | None) -> None:
        try:
            self.model = onnx.load(path, load_external_data=False)
            metadata = {entry.key: entry.value for entry in self.model.metadata_props}
            self.names, sides = ast.literal_eval(metadata["names"]), ast.literal_eval(metadata["imgsz"])
            options, stride = ast.literal_eval(metadata.get("args", "{}")), int(metadata["stride"])
            (source,) = self.model.graph.input
            batch, channels, height, width = (each.dim_value for each in source.type.tensor_type.shape.dim)
        except (DecodeError, KeyError, SyntaxError, ValueError):
            raise MinefireError(f"{path}: not a whole ONNX file with Ultralytics' metadata.") from None
        self.is_nms_free = metadata.get("end2end") == "True"
        graph, opsets = self.model.graph, {each.domain: each.version for each in self.model.opset_import}
        faults = {
            "it is not a YOLO detector": metadata.get("task") != "detect"
            or "RTDETR" in metadata.get("head", ""),
            "it has NMS built in": options.get("nms"),
            "it is not in FP32": source.type.tensor_type.elem_type != TensorProto.FLOAT
            or any(node.op_type == "DequantizeLinear" for node in graph.node)
            or any(each.data_type == TensorProto.FLOAT16 for each in graph.initializer),
            "its input is not one colour image": batch > 1 or channels != 3,
            f"its input is fixed at {width}×{height}": height != width
            or (height and image_size not in (None, height)),
            "its weights are in another file": any(each.external_data for each in graph.initializer),
            f"its opset is older than {_MIN_OPSET}": opsets.get("", 0) < _MIN_OPSET,
        }
        if fault := next((text for text, found in faults.items() if found), None):
            raise MinefireError(f"{path}: {fault}. {_EXPORT_AGAIN}")
        fitted = {"size": height or image_size or max(sides), "multiple": height or stride}
        self.preprocessing = validated(Preprocessing, fitted, path)

    def write_graph(self, source_ids: Sequence[list[int]], target: Path) -> None:
        model = onnx.compose.add_prefix(self.model, "yolo/")
        graph, inner_nodes = model.graph, list(model.graph.node)
        del graph.node[:]

        def add(operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
            """An input is a tensor's name, or a constant."""
            output, names = output or f"adapter/{len(graph.node)}", []
            for index, each in enumerate(inputs):
                names.append(each if isinstance(each, str) else f"{output}/{index}")
                if not isinstance(each, str):
                    graph.initializer.append(numpy_helper.from_array(np.asarray(each), names[-1]))
            graph.node.append(helper.make_node(operator, names, [output], output, **attributes))
            return output

        rgb = add("Gather", add("Transpose", "image", perm=[0, 3, 1, 2]), [2, 1, 0], axis=1)
        add("Mul", add("Cast", rgb, to=TensorProto.FLOAT), np.float32(1 / 255), output=graph.input[0].name)
        graph.node.extend(inner_nodes)

        # Each row is x1, y1, x2, y2, score and class if NMS-free, and otherwise cx, cy, w, h and the scores.
        rows = (
            graph.output[0].name
            if self.is_nms_free
            else add("Transpose", graph.output[0].name, perm=[0, 2, 1])
        )

        def columns(*indices: int) -> str:
            return add("Gather", rows, indices, axis=2)

        def score_of(class_id: int) -> str:
            if not self.is_nms_free:
                return columns(4 + class_id)
            return add("Where", add("Equal", columns(5), np.float32(class_id)), columns(4), np.float32(0))

        to_xyxy = np.eye(4, dtype=np.float32) if self.is_nms_free else _CXCYWH_TO_XYXY
        add("MatMul", columns(0, 1, 2, 3), to_xyxy, output="boxes")
        add("Concat", *[add("Max", *map(score_of, ids)) for ids in source_ids], output="scores", axis=2)

        sides = [each.dim_value or each.dim_param for each in graph.input[0].type.tensor_type.shape.dim[2:]]
        del graph.input[:], graph.output[:], graph.value_info[:], model.metadata_props[:]
        graph.input.append(helper.make_tensor_value_info("image", TensorProto.UINT8, [1, *sides, 3]))
        for name, width in (("boxes", 4), ("scores", len(source_ids))):
            graph.output.append(
                helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "candidates", width])
            )
        onnx.save(model, target)
