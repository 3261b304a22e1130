import numpy as np
import pytest

from minefire.alarms.settings import AlarmSettings
from minefire.data.clips import Clip
from minefire.data.demo.clips import demo_clip
from minefire.drill.clips import drill_clips
from minefire.drill.fires import FIRE_SIZE, GeneratedFlame, cut_flame, to_and_fro
from minefire.drill.search import smallest_seen
from minefire.drill.trial import Trial
from minefire.evaluation.clips import score_clips
from minefire.runtime.detector import Detector
from minefire.runtime.recording import write_video
from support.bundles import colour_bundle

VIEW = next(demo_clip("empty", 1, 1))[1] // 2


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return Detector.load(colour_bundle(tmp_path_factory.mktemp("bundle")))


def video(path, kind):
    write_video(path, (frame[:2] for frame in demo_clip(kind, 4, 5)))
    return path


def test_footage_plays_to_and_fro():
    assert [to_and_fro("abc", index) for index in range(7)] == list("abcbabc")
    assert {to_and_fro("a", index) for index in range(3)} == {"a"}


@pytest.mark.parametrize(("x", "y"), [(0.5, 0.5), (0, 0), (1, 1)])
def test_a_fire_changes_only_its_own_patch_of_a_copy(x, y):
    before = VIEW.copy()
    rows, columns = np.nonzero((Trial(GeneratedFlame(0), x, y, 0.1).painted(VIEW, 1) != VIEW).any(2))
    assert 0.1 < max(np.ptp(rows), np.ptp(columns)) / VIEW.shape[1] <= 0.2
    assert (before == VIEW).all()


def test_a_flame_is_cut_out_at_its_size_and_none_from_calm_footage(detector, tmp_path):
    flame = cut_flame(detector, video(tmp_path / "fire.mp4", "fire"))
    sides = [np.ptp(detector(patch).boxes.reshape(2, 2), axis=0).max() for patch in flame.patches]
    assert np.median(sides) == pytest.approx(FIRE_SIZE, rel=0.2)
    assert cut_flame(detector, video(tmp_path / "calm.mp4", "empty")) is None


def test_the_search_goes_up_until_the_flame_outgrows_a_mask(detector):
    masked = AlarmSettings(masks=[[(0.44, 0.4), (0.56, 0.4), (0.56, 0.6), (0.44, 0.6)]])
    sizes = (0.04, 0.05, 0.06, 0.28)
    found = [
        smallest_seen(GeneratedFlame(0), 0.5, 0.5, detector, [VIEW], settings, 5, sizes).size
        for settings in (AlarmSettings(), masked)
    ]
    assert found == [0.04, 0.28]


def test_calm_clips_give_fire_clips_only_where_there_are_none(detector, tmp_path):
    calm = Clip(video(tmp_path / "belt.mp4", "empty"), "calm", "belt")
    [drill] = drill_clips([calm], tmp_path)
    assert score_clips(detector, [drill]).fire[0].is_in_time
    assert drill_clips([calm, drill], tmp_path) == []
