"""The speed and memory of `minefire data check`, on generated 640×360 JPEGs in scenes of five."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from minefire.core.errors import MinefireError

SMALL, LARGE, ADDED = 2_500, 25_000, 100
FRAMES_PER_SCENE = 5


def generate(folder: Path, first: int, count: int) -> None:
    if (folder / "classes.txt").exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    grain = np.random.default_rng(0).integers(0, 24, (360, 640, 3), np.uint8)
    for scene in range(first // FRAMES_PER_SCENE, (first + count) // FRAMES_PER_SCENE):
        random = np.random.default_rng(scene)
        coarse = random.integers(0, random.integers(60, 230), (18, 32, 3), np.uint8)
        view = cv2.add(cv2.resize(coarse, (640, 360)), grain)
        for frame in range(FRAMES_PER_SCENE):
            x, y = random.uniform(0.2, 0.8, 2)
            pixels = cv2.circle(view.copy(), (round(640 * x), round(360 * y)), 20, (0, 140, 255), cv2.FILLED)
            name = folder / f"img_{scene * FRAMES_PER_SCENE + frame:06d}"
            cv2.imwrite(f"{name}.jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])
            name.with_suffix(".txt").write_text(
                f"0 {x:.4f} {y:.4f} 0.06 0.11\n1 {x:.4f} {y - 0.1:.4f} 0.2 0.2\n"
            )
    (folder / "classes.txt").write_text("fire\nsmoke\n")


def run(arguments: list[str], cache: Path) -> tuple[float, float]:
    """Seconds and peak megabytes of one Python process."""
    start = time.perf_counter()
    settings = os.environ | {"XDG_CACHE_HOME": str(cache)}
    process = subprocess.Popen([sys.executable, *arguments], env=settings, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise MinefireError(f"`{' '.join(arguments)}` failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def time_data_check(folder: Path, only_generate: bool) -> None:
    folder = folder.resolve()
    parts = {"small": (0, SMALL), "rest": (SMALL, LARGE - SMALL), "added": (LARGE, ADDED)}
    for name, (first, count) in parts.items():
        generate(folder / name, first, count)
    if only_generate:
        return
    with tempfile.TemporaryDirectory() as scratch:
        data, report = Path(scratch) / "data", Path(scratch) / "report"
        data.mkdir()
        imports = ["-c", "import minefire.cli.main, minefire.data.prepare, minefire.validation.check"]
        start_up = min(run(imports, Path(scratch))[0] for _ in range(2))
        print(f"Start-up, which is mostly importing Great Expectations: {start_up:.1f} s")
        steps = (("small", SMALL, "first"), ("rest", LARGE, "second"), ("added", LARGE + ADDED, "second"))
        for part, images, cache in steps:
            (data / part).symlink_to(folder / part)
            command = ["-m", "minefire", "data", "check", str(data), "--out", str(report)]
            seconds, megabytes = run(command, Path(scratch) / cache)
            state = f"{ADDED} of them new" if part == "added" else "none cached"
            print(
                f"{images:,} images, {state}: {seconds:.1f} s, {images / seconds:.0f}/s, {megabytes:.0f} MB"
            )
