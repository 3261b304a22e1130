import numpy as np
import pytest

from minefire.edge.events.journal import Journal
from minefire.runtime.recording import write_video
from minefire.video.reader import read_frames
from support.bundles import colour_bundle
from support.node import demo_video


@pytest.fixture(scope="session")
def fire_video(tmp_path_factory):
    return demo_video(tmp_path_factory.mktemp("videos") / "fire.mp4", "fire")


@pytest.fixture(scope="session")
def calm_video(tmp_path_factory):
    return demo_video(tmp_path_factory.mktemp("videos") / "calm.mp4", "empty", seconds=2)


@pytest.fixture(scope="session")
def two_fires(tmp_path_factory, fire_video):
    """6 s of fire in the left half of the view, then 6 s in the right half."""
    path, frames = tmp_path_factory.mktemp("videos") / "two.mp4", []
    for side in (1, -1):
        for _, frame in read_frames(fire_video, fps=5):
            grey = np.repeat(frame[..., :1], 3, axis=2)
            frames.append((len(frames) / 5, np.hstack([frame, grey][::side])))
    write_video(path, frames)
    return path


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    return colour_bundle(tmp_path_factory.mktemp("bundle"))


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "events.db", "test", ["out"])
