"""Drills at 1080p: filmed flames, generated flames in the same places, and lights that must stay quiet."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
from tabulate import tabulate

from minefire.core.confirmation import Hazard
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels
from minefire.drill.fires import FIRE_SIZE, PATCH_SIZE, Fire, GeneratedFlame, GeneratedSmoke, cut_flame
from minefire.drill.search import Smallest
from minefire.edge.replay import recordings_in
from minefire.edge.settings import Analysis
from minefire.runtime.detector import Detector
from minefire.survey.jobs import Drill, Jobs
from minefire.synthetic.lights import AMBER, RED, WARM, WHITE, Lamp, paint_sparks

SIZES = (0.05, 0.025, 0.0125)
_LONG_SIDE = 1920


@dataclass(frozen=True)
class Light:
    """A light that a drill sets in as it would a fire."""

    kind: Literal["cap lamp", "beacon", "sparks"]
    seed: int
    hazard: Hazard = "fire"

    def painted(self, behind: Pixels, seconds: float) -> Pixels:
        patch, middle, is_odd = behind.copy(), PATCH_SIZE / 2, self.seed % 2
        turn = math.tau * seconds * np.random.default_rng(self.seed).uniform(0.6, 2.2)
        if self.kind == "sparks":
            paint_sparks(
                patch, middle, middle - FIRE_SIZE / 4, FIRE_SIZE, np.random.default_rng(int(turn * 99))
            )
        elif self.kind == "cap lamp":  # On a head that nods and turns
            x, y = middle + 14 * math.sin(turn / 3), middle + 7 * math.sin(turn)
            Lamp(x, y, FIRE_SIZE / 4, WARM if is_odd else WHITE, rays=0.3).paint(
                patch, 0.9 + 0.3 * math.sin(turn / 2)
            )
        elif is_odd:
            Lamp(middle, middle, FIRE_SIZE / 4, AMBER).paint(patch, 0.8 + 0.35 * math.sin(turn), beam=turn)
        elif math.sin(turn) > 0:
            Lamp(middle, middle, FIRE_SIZE / 4, RED if self.seed % 4 else AMBER).paint(patch)
        return patch


def measure_drills(bundle: str, fire_clips: Path, backgrounds: Sequence[Path]) -> str:
    detector = Detector.load(bundle)
    filmed = [flame for video in recordings_in(fire_clips) if (flame := cut_flame(detector, video))]
    if not filmed:
        raise MinefireError(f"{fire_clips}: no flame could be cut out.")
    few = range(len(backgrounds))
    groups: dict[str, Sequence[Fire]] = {
        "Filmed flames": filmed,
        "Generated flames": [GeneratedFlame(seed) for seed in range(len(filmed))],
        "Generated smoke": [GeneratedSmoke(seed) for seed in few],
        "Cap lamps": [Light("cap lamp", seed) for seed in few],
        "Beacons": [Light("beacon", seed) for seed in few],
        "Sparks": [Light("sparks", seed) for seed in few],
    }
    alarmed = {}
    with TemporaryDirectory() as scratch, Jobs(detector.folder, Path(scratch)) as jobs:
        for name, fires in groups.items():
            places = np.random.default_rng(0).uniform((0.1, 0.35), (0.9, 0.88), (len(fires), 2)).tolist()
            drills = [
                Drill(backgrounds[index % len(backgrounds)], Analysis(), fire, x, y, _LONG_SIDE, (size,))
                for index, (fire, (x, y)) in enumerate(zip(fires, places, strict=True))
                for size in SIZES
            ]
            found = jobs.run(name, drills, Smallest)
            alarmed[name] = np.reshape([each.size is not None for each in found], (-1, len(SIZES)))
    alarmed["Generated agrees with filmed"] = alarmed["Filmed flames"] == alarmed["Generated flames"]
    rows = [
        [name, *(f"{count} of {len(table)}" for count in table.sum(0))] for name, table in alarmed.items()
    ]
    return str(tabulate(rows, ["Alarms within 10 s", *(f"{100 * size:g}%" for size in SIZES)]))
