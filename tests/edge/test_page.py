"""The status page in Chromium."""

import pytest
from playwright.sync_api import expect, sync_playwright

from support.bundles import colour_bundle
from support.node import running_node
from support.servers import PATIENCE, free_port, program

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=document.title='broken'>"
PASSWORD = "pit-bottom-password"


@pytest.fixture
def page():
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), timeout=PATIENCE * 1000)
        page = browser.new_page(http_credentials={"username": "operator", "password": PASSWORD})
        page.set_default_timeout(PATIENCE * 1000)
        yield page
        browser.close()


def test_an_operator_sees_acknowledges_marks_and_mutes_an_alarm(page, tmp_path, fire_video):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: dialog.accept())
    cameras = {"belt 3": fire_video, "pump room": f"rtsp://127.0.0.1:{free_port()}/1"}
    bundle = colour_bundle(tmp_path / "bundle", name=MARKUP)
    with running_node(tmp_path, model=bundle, cameras=cameras, page={"password": PASSWORD}) as node:
        page.goto(node.url)
        banner, camera = page.locator("#banner"), page.locator(".camera", has_text="belt 3")
        expect(banner).to_contain_text("Fire alarm")
        expect(page.locator("#model")).to_contain_text(MARKUP)
        expect(page.locator("#events")).to_contain_text(MARKUP)
        expect(page.locator("#problems")).to_contain_text("pump room: No picture")
        expect(camera.locator("img")).to_have_js_property("naturalWidth", 640)
        expect(page.locator(".snapshot img")).to_have_js_property("naturalWidth", 640)

        page.get_by_role("button", name="Acknowledge").click()
        expect(banner).to_contain_text("acknowledged")
        page.get_by_role("button", name="False alarm").click()
        expect(page.get_by_role("button", name="False alarm")).to_have_attribute("aria-pressed", "true")
        assert node.get("/api/alarms").json()["records"][0]["verdict"] == "false"

        with page.expect_popup() as opened:
            page.get_by_role("link", name="Play clip").click()
        expect(opened.value.locator("video")).to_have_js_property("readyState", 4)
        opened.value.close()

        page.set_viewport_size({"width": 320, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") <= 320
        camera.get_by_role("button", name="Mute").click()
        expect(camera).to_contain_text("Muted for")
        expect(banner).to_contain_text("Not watching pump room")
        camera.get_by_role("button", name="Unmute").click()
        expect(banner).to_contain_text("Fire alarm")

    expect(banner).to_contain_text("No contact with the node")
    assert not errors
    assert all(url.startswith(node.url) for url in requests)
