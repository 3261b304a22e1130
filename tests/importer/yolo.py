"""Run as a program, because importing Ultralytics patches other libraries.

Has Ultralytics write checkpoints and ONNX files into a folder, with what its `predict` finds in frame.png.
"""

import json
import os
import sys
from pathlib import Path

import cv2
import torch
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel, yaml_model_load

os.chdir(sys.argv[1])
frame = cv2.imread("frame.png")
NAMES = {0: "Smoke", 1: "person", 2: "flame"}


def checkpoint(name, definition, **changes):
    """Random weights, with statistics and biases that give varied scores on the frame."""
    torch.manual_seed(0)
    yolo = YOLO(f"{definition}.yaml")
    config = yaml_model_load(f"{definition}.yaml") | changes
    yolo.model = model = DetectionModel(config, nc=len(NAMES), verbose=False)
    model.names, model.args, model.task = NAMES, {"imgsz": frame.shape[1]}, "detect"
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        image = torch.from_numpy(frame).permute(2, 0, 1).flip(0)[None] / 255
        model.train()(torch.cat((image, image.flip(2), image.flip(3), 1 - image)))
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.running_var += 0.1 * layer.running_var.mean()  # Or rounding errors grow with depth.
        for key, weight in model.model[-1].named_parameters():
            if "cv3" in key and key.endswith(".2.bias"):
                weight.fill_(-1.5)
    yolo.ckpt = {"train_args": {"imgsz": frame.shape[1]}}
    yolo.save(f"{name}.pt")


def predict(file, **options):
    (result,) = YOLO(file, task="detect").predict(frame, imgsz=frame.shape[1], conf=0.1, **options)
    Path(f"{file}.json").write_text(json.dumps(result.boxes.data.tolist()))


def export(source, name, **options):
    Path(YOLO(source).export(format="onnx", imgsz=frame.shape[1], simplify=False, **options)).rename(name)


for name in ("yolov5nu", "yolov8n", "yolov9t", "yolo11n", "yolo26n"):
    checkpoint(name, name.removesuffix("u"))
    predict(f"{name}.pt")
checkpoint("yolov9m", "yolov9m")
checkpoint("relu", "yolov8n", activation="nn.ReLU()")
YOLO("yolov8n-seg.yaml").save("segment.pt")
export("yolov8n.pt", "fixed.onnx")
export("yolo11n.pt", "dynamic.onnx", dynamic=True)
export("yolo26n.pt", "nms-free.onnx", nms=False)
export("yolov8n.pt", "with-nms.onnx", nms=True)
for name in ("fixed", "dynamic", "nms-free"):
    predict(f"{name}.onnx")
