from minefire.edge.cameras.hurry import Hurry


def after(*stretches):
    hurry = Hurry()
    for turns, seconds in stretches:
        for _ in range(turns):
            hurry.add_turn(seconds, period=0.2)
    return hurry.is_on, hurry.is_usual


def test_one_long_turn_hurries_for_a_moment_and_only_a_lasting_load_warns():
    assert after((300, 0.03)) == (False, False)
    assert after((300, 0.03), (1, 0.15)) == (True, False)
    assert after((1, 0.15), (5, 0.03)) == (False, False)
    assert after((300, 0.15), (20, 0.03)) == (False, True)
    assert after((300, 0.15), (300, 0.03)) == (False, False)
