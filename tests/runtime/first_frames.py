"""Several threads give a new process's detector its first frames at the same moment."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from minefire import Detector

THREADS = 4
detector, together = Detector.load(sys.argv[1], bulk=True), threading.Barrier(THREADS)
frame = np.zeros((1, 192, 320, 3), np.uint8)


def run(_):
    together.wait()
    return detector._engine.run(frame)


sys.setswitchinterval(1e-6)
with ThreadPoolExecutor(THREADS) as pool:
    print(len(list(pool.map(run, range(THREADS)))))
