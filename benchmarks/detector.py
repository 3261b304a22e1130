"""Times `minefire.Detector` from a 720p frame to boxes: python benchmarks/detector.py BUNDLE"""

import sys

from minefire import Detector
from minefire.evaluation.latency import measure_latency

detector = Detector.load(sys.argv[1])
print(detector.engine)
print(f"First frames: {measure_latency(detector):.2f} ms")
measure_latency(detector, runs=200)  # OpenVINO compiles a graph for a shape that keeps coming.
print(f"Settled:      {measure_latency(detector, runs=300):.2f} ms")
