"""A bundle with a verifier, on a real node and in `replay`."""

import json

from support.bundles import add_colour_verifier, colour_bundle
from support.cli import minefire
from support.node import running_node


def test_a_node_and_replay_raise_the_same_alarms(tmp_path, two_fires):
    bundle = add_colour_verifier(colour_bundle(tmp_path / "bundle"))
    replayed = json.loads(minefire("edge", "replay", bundle, two_fires, "--json").stdout)
    with running_node(tmp_path / "node", model=bundle, cameras={"belt": two_fires}) as node:
        node.wait_for(lambda: len(node.events("alarm_started")) >= 2, "both alarms")
        events = node.events("alarm_started")[:2]

    def side(box):
        return "left" if box[2] < 416 else "right"

    assert [side(cause["box"]) for cause in replayed["causes"]] == ["left", "right"]
    assert sorted(side(event["detections"][0][2]) for event in events) == ["left", "right"]
    assert all("the verifier agrees" in each["reason"] for each in (*events, *replayed["causes"]))


def test_a_node_whose_verifier_fails_its_probe_says_so_and_still_alarms(tmp_path, fire_video):
    bundle = add_colour_verifier(colour_bundle(tmp_path / "bundle"), score=0.0, probe_score=0.8)
    with running_node(tmp_path / "node", model=bundle, cameras={"belt": fire_video}) as node:
        assert "verifier" not in node.wait_for_event("alarm_started")["reason"]
        assert "without the verifier" in node.wait_for_warning("verifier")
    replayed = minefire("edge", "replay", bundle, fire_video).stdout
    assert "1 alarm" in replayed and "without the verifier" in replayed
