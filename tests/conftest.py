from pathlib import Path

import pytest
from hypothesis import settings

from support.cli import minefire

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Public data that is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test data is not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def demo_data(tmp_path_factory):
    from minefire.data.demo.generate import generate_demo

    folder = tmp_path_factory.mktemp("demo") / "scenes"
    generate_demo(folder, images=210, seed=0)
    return folder


@pytest.fixture(scope="session")
def tiny_bundle(demo_data, tmp_path_factory):
    """A `minefire-nano` that `minefire train` has really trained, for some seconds."""
    folder = tmp_path_factory.mktemp("tiny") / "bundle"
    size = ("--epochs", 8, "--image-size", 160, "--width", 0.5)
    done = minefire("train", "minefire-nano", "--data", demo_data, "--out", folder, *size)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, as Playwright's event loop would get in the way of other tests' own."""
    from playwright.sync_api import expect, sync_playwright

    from support.servers import PATIENCE, program

    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program("chromium"),
            args=["--autoplay-policy=document-user-activation-required"],
            timeout=PATIENCE * 1000,
        )
