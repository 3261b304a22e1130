"""Watches many cameras for a long time with `minefire edge run`, and reports memory and latency.

    python benchmarks/edge_node.py BUNDLE VIDEO [VIDEO...] --minutes 20

Each video is coded again as a camera would send it, and the cameras play them in turn, in a loop.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from minefire.bench.inputs import write_camera_clip
from minefire.bench.node_load import MAX_P99_MS, MIN_FPS, Load, watch

MAX_MEGABYTES, FLAT_MEGABYTES_AN_HOUR = 700, 30


def report(load: Load) -> bool:
    """Prints the figures, and tells whether they meet the targets."""
    minutes = np.array([sample["seconds",] - load.samples[0]["seconds",] for sample in load.samples]) / 60
    memory, half = np.array(load.megabytes), (len(minutes) - 1) // 2
    slope = np.polyfit(minutes[half:] / 60, memory[half:], 1)[0]
    course = [f"{memory[i]:.0f} at {minutes[i]:.1f}" for i in np.linspace(0, len(memory) - 1, 6, dtype=int)]

    print(f"{load.cameras} cameras for {minutes[-1]:.1f} minutes, each analysed at {load.fps:.2f} fps")
    print(f"Frame to decision: median up to {load.decision_ms(0.5):.0f} ms, p99 {load.decision_ms(0.99):.0f}")
    print(f"Processor:         {load.cores:.2f} cores, {load.decoding_share:.0%} of it decoding")
    print(f"Memory:            peak {memory.max():.0f} MB, {slope:+.0f} MB an hour over the second half")
    print(f"MB at minute:      {', '.join(course)}")
    targets = {
        f"under {MAX_MEGABYTES} MB": memory.max() < MAX_MEGABYTES,
        f"at least {MIN_FPS} fps, with p99 within {MAX_P99_MS} ms": load.keeps_up,
        f"growth under {FLAT_MEGABYTES_AN_HOUR} MB an hour": slope < FLAT_MEGABYTES_AN_HOUR,
    }
    for target, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED'}: {target}")
    return all(targets.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--cameras", type=int, default=8)
    parser.add_argument("--minutes", type=float, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        clips = [Path(scratch, f"{index}.mp4") for index in range(len(options.videos))]
        for video, clip in zip(options.videos, clips, strict=True):
            write_camera_clip(video, clip)
        load = watch(options.bundle, clips, options.cameras, 60 * options.minutes)
    sys.exit(0 if report(load) else 1)


if __name__ == "__main__":
    main()
