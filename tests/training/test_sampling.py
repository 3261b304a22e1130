from types import SimpleNamespace

import pytest

from minefire.training.batches import sampling_weights


def frames(scenes, each=1, false_alarm=False):
    return [SimpleNamespace(scene=scene, false_alarm=false_alarm) for scene in scenes for _ in range(each)]


@pytest.mark.parametrize("others", [200, 20_000])
@pytest.mark.parametrize(("events", "share"), [("a", 0.05), ("abc", 0.15), ("abcdefgh", 0.2)])
def test_false_alarms_keep_their_share_however_large_the_data(others, events, share):
    shares = sampling_weights(frames(range(others)) + frames(events, 4, false_alarm=True), 0.5)
    assert (shares.sum(), shares[others:].sum()) == pytest.approx((1, share))


def test_a_long_false_alarm_does_not_crowd_out_a_short_one():
    marked = frames("a", 1, false_alarm=True) + frames("b", 8, false_alarm=True)
    shares = sampling_weights(marked + frames(range(500)), 0)
    assert shares[0] == pytest.approx(shares[1:9].sum())


@pytest.mark.parametrize("others", [0, 10])
def test_false_alarms_that_are_common_are_drawn_like_other_images(others):
    samples = frames(range(others)) + frames("abcdefghij", false_alarm=True)
    assert sampling_weights(samples, 0.5) == pytest.approx(1 / len(samples))


@pytest.mark.parametrize(("balance", "video"), [(0, 0.9), (0.5, 0.75), (1, 0.5)])
def test_scene_balance_runs_from_equal_images_to_equal_scenes(balance, video):
    assert sampling_weights(frames(["video"], 9) + frames(["photo"]), balance)[:9].sum() == pytest.approx(
        video
    )
