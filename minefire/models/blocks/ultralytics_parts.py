"""The only import of Ultralytics, which is AGPL-3.0 and patches other libraries when imported."""

import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image
from ruamel.yaml import YAML

from minefire.core.telemetry import TELEMETRY_OFF


@contextmanager
def _restore_globals() -> Iterator[None]:
    environment, opencv_threads = dict(os.environ), cv2.getNumThreads()
    patched = [(Image, "open"), (torch, "save"), (cv2, "imread"), (cv2, "imwrite"), (cv2, "imshow")]
    originals = [getattr(module, name) for module, name in patched]
    with tempfile.TemporaryDirectory() as settings_folder, warnings.catch_warnings(), np.printoptions():
        # Its logger writes to standard output, which belongs to results.
        os.environ.update(TELEMETRY_OFF, YOLO_CONFIG_DIR=settings_folder, YOLO_VERBOSE="false")
        try:
            yield
        finally:
            for name in os.environ.keys() - environment.keys():
                del os.environ[name]
            os.environ.update(environment)
            cv2.setNumThreads(opencv_threads)
            torch.set_printoptions(profile="default")
            for (module, name), original in zip(patched, originals, strict=True):
                setattr(module, name, original)


with _restore_globals():
    from ultralytics.nn.modules.block import SPPELAN, AConv, CBFuse, CBLinear, RepNCSPELAN4  # noqa: F401
    from ultralytics.nn.modules.conv import Conv, RepConv  # noqa: F401
    from ultralytics.nn.tasks import DetectionModel, parse_model  # noqa: F401


def published_layers(
    definition: str, scale: str | None, width: float, num_classes: int
) -> tuple[list[Any], list[Any], Any]:
    """The backbone's layers, the neck's and the head, from a definition in Ultralytics' own package.

    Each one's `f` says which earlier layers feed it.
    """
    config = YAML(typ="safe").load((files("ultralytics") / "cfg" / "models" / definition).read_bytes())
    if scale is None:
        config["width_multiple"] *= width
    else:
        depth, published_width, max_channels = config["scales"][scale]
        config |= {"scale": scale, "scales": {scale: [depth, published_width * width, max_channels]}}
    *layers, head = parse_model(config | {"nc": num_classes, "end2end": False}, ch=3, verbose=False)[0]
    return layers[: len(config["backbone"])], layers[len(config["backbone"]) :], head
