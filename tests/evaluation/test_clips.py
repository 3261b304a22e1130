"""Alarms on recordings: the scores, the report and the commands."""

import json
import shutil
from pathlib import Path

import pytest

from minefire.data.clips import Clip
from minefire.evaluation.clips import ClipScore, ClipScores
from minefire.runtime.replay import Replay, Span
from minefire.video.reader import Skipped
from support.bundles import colour_bundle
from support.cli import minefire
from support.node import demo_video


def scored(kind, alarm_times, onset=0, **replay):
    alarms = [Span("fire", start, start + 5) for start in alarm_times]
    return ClipScore(Clip(Path("a.mp4"), kind, "a", onset), Replay(1800, alarms, **replay))


@pytest.mark.parametrize(
    ("kind", "alarm_times", "delay", "is_in_time"),
    [
        ("fire", [24], 4, True),
        ("fire", [27], 7, False),
        ("smoke", [27], 7, True),
        ("fire", [19.5], 0, True),
        ("fire", [3], None, False),
        ("fire", [3, 22], 2, True),
    ],
)
def test_the_delay_counts_from_the_onset(kind, alarm_times, delay, is_in_time):
    score = scored(kind, alarm_times, onset=20)
    assert (score.seconds_to_alarm, score.is_in_time) == (delay, is_in_time)


@pytest.mark.parametrize(("alarm_times", "rate", "bound"), [([], 0, 5.991), ([10, 12, 100], 4, 12.592)])
def test_a_rate_comes_with_its_poisson_bound(alarm_times, rate, bound):
    metrics = ClipScores((), (scored("calm", alarm_times),)).as_dict()
    assert (metrics["calm_hours"], metrics["false_alarms_per_hour"]) == (0.5, rate)
    assert metrics["false_alarms_per_hour_bound"] == pytest.approx(bound, abs=1e-3)


def test_time_that_was_not_watched_is_no_evidence_of_quiet():
    blind = scored("calm", [], faults=[Span("covered", 0, 600)], skipped=[Skipped(900, 1200, "damaged")])
    assert ClipScores((), (blind,)).calm_hours == 0.25


def test_no_clips_give_no_rates():
    assert ClipScores((), ()).as_dict() == {"fire_clips": 0, "calm_clips": 0}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each kind has one clip that the bundle gets right and one that it gets wrong."""
    folder = tmp_path_factory.mktemp("site")
    colour_bundle(folder / "bundle")
    fire, empty = demo_video(folder / "fire.mp4", "fire", 4), demo_video(folder / "empty.mp4", "empty", 4)
    for name, video in {
        "fire/seen": fire,
        "fire/<b>unseen": empty,
        "calm/quiet": empty,
        "calm/noisy": fire,
    }.items():
        (folder / "clips" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(video, folder / "clips" / f"{name}.mp4")
    return folder


def test_evaluate_scores_clips_and_shows_each_mistake(folder):
    done = minefire("evaluate", "bundle", "--clips", "clips", "--json", "--out", "report", cwd=folder)
    result = json.loads(done.stdout)
    counts = ("clips_of_fire", "fire_within_5_s", "missed_fires", "calm_clips_that_alarm", "false_alarms")
    assert [result[name] for name in counts] == [2, 1, 1, 1, 1]
    assert result["false_alarms_per_hour"] == pytest.approx(3600 / 7.6)
    page = (folder / "report/clips.html").read_text()
    assert "&lt;b&gt;unseen.mp4: no alarm" in page and "noisy.mp4 at" in page and "quiet.mp4" not in page
    assert page.count("data:image/jpeg") == 8 and page.count("data:image/png") == 1


def test_replay_goes_through_a_folder_and_names_what_it_could_not_read(folder, tmp_path):
    (tmp_path / "torn.mp4").write_text("not a video")
    done = minefire("edge", "replay", folder / "bundle", tmp_path, folder / "clips/calm", "--json")
    results = {Path(each["video"]).name: each for each in json.loads(done.stdout)}
    assert {name: len(each["alarms"]) for name, each in results.items()} == {
        "torn.mp4": 0,
        "noisy.mp4": 1,
        "quiet.mp4": 0,
    }
    assert done.returncode == 1 and "torn.mp4" in done.stderr and "error" in results["torn.mp4"]
