"""What a node will need: its settings, its model and its cameras. A running node is left undisturbed."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from minefire.alarms.regions import smallest_flame
from minefire.core.errors import MinefireError
from minefire.doctor.findings import Finding, attempt
from minefire.edge.cameras.coverage import SILENCE_SECONDS
from minefire.edge.cameras.stream import MAX_KEY_FRAME_SECONDS, Stream
from minefire.edge.settings import CameraSettings, NodeSettings, load_settings
from minefire.edge.updates.model import Model
from minefire.edge.updates.sources import open_source
from minefire.edge.workers import Workers


def _model(settings: NodeSettings, follows: str) -> str:
    offer = open_source(follows, settings.registry)()
    with TemporaryDirectory() as scratch:
        offer.fetch(folder := Path(scratch, "bundle"))
        model = Model.load(offer.name, offer.bundle_hash, folder, settings.precision, threads=1)
    return f"{offer.name} passes its probe frames with {model.detector.engine}"


def _picture(camera: CameraSettings) -> str:
    stream, workers, deadline = Stream(camera), Workers(), time.monotonic() + SILENCE_SECONDS
    workers.start("read", stream.read)
    try:
        while (now := time.monotonic()) < deadline:
            if 0 < stream.key_frame_wait(now) < MAX_KEY_FRAME_SECONDS:
                deadline = max(deadline, now + 2)
            if frame := stream.newest(timeout=0.5):
                height, width = frame.pixels.shape[:2]
                flame = smallest_flame(max(width, height), camera.close_look)
                return (
                    f"sends {width}×{height} pictures, in which flames of {flame} px or more are mostly seen"
                )
    finally:
        workers.stop(1)
    raise MinefireError(f"no picture within {SILENCE_SECONDS} s: {stream.error}")


def _camera(name: str, camera: CameraSettings) -> Finding:
    fix = "Check its power and cable, and its `source`, `username` and `password`."
    return attempt(f"Camera {name}", partial(_picture, camera), fix)


def check_node(file: Path) -> Iterator[Finding]:
    try:
        settings = load_settings(file)
    except MinefireError as error:
        yield Finding("Settings", "problem", str(error), "Mend it. docs/edge.md lists every key.")
        return
    yield Finding("Settings", "ok", f"{file} is for the node {settings.name}")
    fix = "Check `model` and `registry`. `minefire serve` starts a registry; `fetch` writes a folder."
    for subject, follows in (("Model", settings.model), ("Shadow model", settings.shadow)):
        if follows:
            yield attempt(subject, partial(_model, settings, follows), fix)
    with ThreadPoolExecutor(len(settings.cameras)) as pool:
        yield from pool.map(_camera, settings.cameras, settings.cameras.values())
