import json

import pytest

from minefire.core.images import write_jpeg
from minefire.runtime.detector import Detector
from minefire.runtime.tiled import TiledDetector
from support.bundles import colour_bundle, orange_frame
from support.cli import minefire


def test_tiles_find_what_the_whole_photograph_loses(tmp_path):
    box = (2000, 1400, 2008, 1408)
    write_jpeg(tmp_path / "wide.jpg", orange_frame(box, 4000, 3000))
    command = ("predict", colour_bundle(tmp_path / "bundle"), tmp_path / "wide.jpg", "--json")
    assert json.loads(minefire(*command).stdout)[0]["detections"] == []
    [found] = json.loads(minefire(*command, "--tile").stdout)[0]["detections"]
    assert found["box"] == pytest.approx(box, abs=4)


@pytest.mark.parametrize("size", [(3000, 2000), (3000, 700), (800, 700)])
def test_a_large_fire_stays_one_box(tmp_path, size):
    detector, image = Detector.load(colour_bundle(tmp_path)), orange_frame((100, 60, 700, 640), *size)
    assert list(TiledDetector(detector)(image)) == list(detector(image))
