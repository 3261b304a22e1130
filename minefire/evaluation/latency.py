"""How long a node waits for one frame's detections."""

import statistics
import time

import cv2
import numpy as np

from minefire.core.images import read_image
from minefire.runtime.detector import Detector
from minefire.runtime.engines import FRAMES_BEFORE_COMPILING, wait_for_compiles

FRAME_SIZE = (1280, 720)
RUNS = 100


def measure_latency(detector: Detector, runs: int = RUNS) -> float:
    """Median milliseconds for one 720p frame, resizing and NMS included.

    The frame is the bundle's first probe, so that NMS has real boxes to work on.
    """
    if detector.bulk:
        detector = Detector.load(detector.folder, precision=detector.precision)
    probes = detector.manifest.probes
    scene = read_image(detector.folder / probes[0].file) if probes else np.zeros((1, 1, 3), np.uint8)
    frame = np.asarray(cv2.resize(scene, FRAME_SIZE), np.uint8)
    for _ in range(FRAMES_BEFORE_COMPILING):
        detector(frame)
    wait_for_compiles()
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        detector(frame)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds)
