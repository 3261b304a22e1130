import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from ruamel.yaml import YAML

from minefire.core.errors import MinefireError
from minefire.data.demo.clips import demo_clip
from minefire.edge.settings import Analysis
from minefire.runtime.detector import Detector
from minefire.runtime.recording import write_video
from minefire.runtime.replay import replay
from minefire.survey.cameras import find_cameras
from minefire.survey.pages import claim_folder
from support.bundles import colour_bundle
from support.cli import minefire
from support.workspace import small_workspace, succeeded

MARKUP = "<b>flare"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One camera sees a flare stack. The other has its lens covered in one file, and a broken file."""
    root = tmp_path_factory.mktemp("survey")
    videos, bundle = root / "recordings", colour_bundle(root / "bundle")
    write_video(videos / MARKUP / "a.mp4", (frame[:2] for frame in demo_clip("fire", 6, 5)))
    write_video(videos / "belt/a.mp4", (frame[:2] for frame in demo_clip("empty", 6, 5)))
    write_video(videos / "belt/b.mp4", ((at / 5, np.zeros((180, 320, 3), np.uint8)) for at in range(40)))
    (videos / "belt/c.mp4").write_text("not a video")
    command = ("survey", bundle, videos, "--out", root / "out", "--json")
    done = minefire(*command, "--no-drill")
    surveys = {each["camera"]: each for each in json.loads(done.stdout)}
    return SimpleNamespace(root=root, bundle=bundle, command=command, done=done, surveys=surveys)


def test_a_false_alarm_has_its_rate_picture_and_clip(site):
    survey, folder = site.surveys[MARKUP], site.root / "out" / MARKUP
    assert survey["false_alarms"] == 1
    assert survey["false_alarms_per_week_bound"] == pytest.approx(4.744 * 7 * 86400 / 5.8, rel=0.01)
    [alarm] = survey["recordings"][0]["false_alarms"]
    assert replay(Detector.load(site.bundle), folder / alarm["clip"]).alarms
    assert (folder / alarm["picture"]).is_file()
    assert json.loads((folder / "survey.json").read_text()) == survey
    for page in (folder / "survey.html", site.root / "out/index.html"):
        assert "&lt;b&gt;flare" in page.read_text()
        assert MARKUP not in page.read_text()


def test_what_was_not_watched_is_said_and_not_counted(site):
    survey = site.surveys["belt"]
    assert site.done.returncode == 1
    assert "c.mp4: cannot read the video" in site.done.stderr
    assert [fault["label"] for fault in survey["recordings"][1]["faults"]] == ["covered"]
    assert survey["hours_watched"] * 3600 == pytest.approx(5.8 + 4, abs=0.5)
    page = (site.root / "out/belt/survey.html").read_text()
    assert "1 of 3 files could not be read" in page
    assert "No drill was run" in page


def test_the_advised_mask_can_be_pasted_and_silences_the_alarm(site):
    advice = site.surveys[MARKUP]["advice"][0]
    assert advice["gain"].startswith("It silences 1 of the 1 ")
    settings = Analysis(**YAML(typ="safe").load(advice["paste"]))
    assert not replay(
        Detector.load(site.bundle), site.root / "recordings" / MARKUP / "a.mp4", settings
    ).alarms


def test_a_second_run_watches_nothing_again_and_can_fill_a_workspace(site, tmp_path, demo_data):
    def saved():
        return {file: file.stat().st_mtime_ns for file in (site.root / "out/.progress").iterdir()}

    before, workspace = saved(), small_workspace(tmp_path / "site", demo_data)
    done = minefire(*site.command, "--no-drill", "--workspace", workspace)
    assert done.stdout == site.done.stdout
    assert saved() == before
    assert len(list(workspace.glob("clips/train/calm/*.mp4"))) == 1
    assert {file.read_text() for file in workspace.glob("data/fleet/labels/*.txt")} == {""}


@pytest.mark.slow
def test_the_drill_shows_what_the_cameras_mask_hides(site, tmp_path):
    (tmp_path / "belt").mkdir()
    shutil.copy(site.root / "recordings/belt/a.mp4", tmp_path / "belt")
    left = [[0, 0], [0.35, 0], [0.35, 1], [0, 1]]
    (tmp_path / "node.yaml").write_text(json.dumps({"cameras": {"belt": {"source": "0", "masks": [left]}}}))
    options = ("--out", tmp_path / "out", "--node", tmp_path / "node.yaml", "--json")
    fires = site.root / "recordings" / MARKUP
    [survey] = json.loads(
        succeeded(minefire("survey", site.bundle, tmp_path / "belt", "--fires", fires, *options))
    )
    assert [place["size"] is None for place in survey["drill"]["fire"]] == [True, False, False] * 3
    assert not any(place["size"] for place in survey["drill"]["smoke"])  # This model sees none.
    page = (tmp_path / "out/belt/survey.html").read_text()
    assert "cut from a.mp4" in page
    assert "no substitute for a test fire" in page


def test_folders_become_cameras(site, tmp_path):
    videos = site.root / "recordings"

    def names(*sources, node=None):
        return [camera.name for camera in find_cameras(sources, node, tmp_path / "out")]

    assert names(videos) == [MARKUP, "belt"]
    assert names(videos / "belt", videos / MARKUP / "a.mp4") == ["belt", "a"]
    (node := tmp_path / "node.yaml").write_text("cameras: {recordings: 0}")
    assert names(videos, node=node) == ["recordings"]
    with pytest.raises(MinefireError, match="has no camera 'belt'"):
        names(videos / "belt", node=node)
    with pytest.raises(MinefireError, match="two cameras are named"):
        names(videos, videos / "belt")
    with pytest.raises(MinefireError, match="is inside"):
        names(tmp_path)
    with pytest.raises(MinefireError, match="holds other files"):
        claim_folder(videos)
