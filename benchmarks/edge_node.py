"""Watches many cameras with `minefire edge run`, and reports memory, latency, rate and processor time.

    python benchmarks/edge_node.py BUNDLE VIDEO [VIDEO...] --minutes 20

Each video is coded again as a camera would send it (H.264, 720p, 15 fps, 2 Mbit/s; this needs ffmpeg), and
the cameras play them in turn, in a loop. Every figure comes from the node's own /metrics, on Linux.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

WARM_UP_SECONDS = 20
SAMPLE_SECONDS = 5
MAX_MEGABYTES, MAX_P99_MS, MIN_FPS = 700, 250, 4.9
FLAT_MEGABYTES_AN_HOUR = 30
CAMERA_CODING = "-an -vf scale=1280:720,fps=15 -c:v libx264 -preset veryfast -b:v 2M -g 30 -bf 0 -t 30"

Metrics = dict[tuple[str, ...], float]


def scrape(client: httpx.Client) -> Metrics:
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    return {**samples, ("seconds",): time.monotonic()}


def watch(bundle: Path, videos: list[Path], cameras: int, minutes: float, folder: Path) -> list[Metrics]:
    sources = [folder / f"{index}.mp4" for index in range(len(videos))]
    for video, source in zip(videos, sources, strict=True):
        subprocess.run(["ffmpeg", "-v", "error", "-i", video, *CAMERA_CODING.split(), source], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    named = {f"camera-{index}": str(sources[index % len(sources)]) for index in range(cameras)}
    (folder / "node.yaml").write_text(
        json.dumps({"model": str(bundle.resolve()), "cameras": named, "page": port})
    )
    node = subprocess.Popen([sys.executable, "-m", "minefire", "edge", "run", folder / "node.yaml"])
    try:
        time.sleep(WARM_UP_SECONDS)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
            samples = [scrape(client)]
            for _ in range(max(round(minutes * 60 / SAMPLE_SECONDS), 2)):
                time.sleep(SAMPLE_SECONDS)
                samples.append(scrape(client))
        return samples
    finally:
        node.terminate()
        node.wait()


def report(samples: list[Metrics], cameras: int) -> bool:
    """Prints the figures, and tells whether they meet the targets."""
    grown = {key: value - samples[0].get(key, 0) for key, value in samples[-1].items()}
    frames, seconds = grown["minefire_decision_seconds_count",], grown["seconds",]
    buckets = {float(key[1]): count for key, count in grown.items() if key[0].endswith("seconds_bucket")}
    p50, p99 = (
        1000 * min(edge for edge, count in buckets.items() if count >= q * frames) for q in (0.5, 0.99)
    )
    minutes = np.array([sample["seconds",] - samples[0]["seconds",] for sample in samples]) / 60
    memory = np.array([sample["process_resident_memory_bytes",] for sample in samples]) / 1e6
    half = len(samples) // 2
    slope = np.polyfit(minutes[half:] / 60, memory[half:], 1)[0]
    cpu, fps = grown["process_cpu_seconds_total",], frames / seconds / cameras
    alarms = sum(count for key, count in samples[-1].items() if key[0] == "minefire_alarms_total")
    course = [f"{memory[i]:.0f} at {minutes[i]:.1f}" for i in np.linspace(0, len(memory) - 1, 6, dtype=int)]

    print(f"{cameras} cameras for {minutes[-1]:.1f} minutes, {frames:.0f} frames, {alarms:.0f} alarms")
    print(f"Analysed:          {fps:.2f} fps for each camera")
    print(f"Frame to decision: median up to {p50:.0f} ms, p99 up to {p99:.0f} ms (histogram buckets)")
    print(f"Processor:         {cpu / seconds:.2f} cores, {1000 * cpu / frames:.1f} ms a frame")
    print(f"Decoding's share:  {grown['minefire_decode_cpu_seconds_total',] / cpu:.0%}")
    print(f"Memory:            peak {memory.max():.0f} MB, {slope:+.0f} MB an hour over the second half")
    print(f"MB at minute:      {', '.join(course)}")
    targets = {
        f"under {MAX_MEGABYTES} MB": memory.max() < MAX_MEGABYTES,
        f"p99 within {MAX_P99_MS} ms": p99 <= MAX_P99_MS,
        f"at least {MIN_FPS} fps": fps >= MIN_FPS,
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
        samples = watch(options.bundle, options.videos, options.cameras, options.minutes, Path(scratch))
    sys.exit(0 if report(samples, options.cameras) else 1)


if __name__ == "__main__":
    main()
