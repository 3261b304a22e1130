import pytest

from minefire.edge.events.journal import Journal
from support.bundles import colour_bundle
from support.node import demo_video


@pytest.fixture(scope="session")
def fire_video(tmp_path_factory):
    return demo_video(tmp_path_factory.mktemp("videos") / "fire.mp4", "fire")


@pytest.fixture(scope="session")
def calm_video(tmp_path_factory):
    return demo_video(tmp_path_factory.mktemp("videos") / "calm.mp4", "empty", seconds=2)


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    return colour_bundle(tmp_path_factory.mktemp("bundle"))


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "events.db", "test", ["out"])
