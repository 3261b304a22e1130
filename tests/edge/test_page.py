"""The node's page in Chromium. The tests share one node, whose fires are hidden by mutes until wanted."""

import re
import signal
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from minefire.edge.events.database import Database
from minefire.edge.events.event import Event, Record
from support.browser import PASSWORD, accounts_file, button, tab
from support.bundles import colour_bundle
from support.node import running_node
from support.servers import free_port, wait_until

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=document.title='broken'>"
BURNING = ("belt 3", "portal")
PAST = datetime.now(UTC).replace(hour=12, minute=0) - timedelta(days=310)


def past_alarm(day):
    """Only the sixth of the 300 is the pump room's. Its recordings are gone."""
    time, camera = PAST + timedelta(days=day), "pump room" if day == 5 else "belt 3"
    event = Event(
        node="test", type="alarm_started", message="Smoke alarm", time=time, camera=camera, label="smoke"
    )
    ended, verdict = time + timedelta(seconds=95), "true" if day == 7 else None
    return Record(event=event, number=day + 1, ended=ended, acknowledged=True, verdict=verdict)


@pytest.fixture(scope="module")
def shared_node(tmp_path_factory, fire_video):
    folder = tmp_path_factory.mktemp("node")
    (folder / "node-state").mkdir()
    Database(folder / "node-state/events.db").write(map(past_alarm, range(300)))
    cameras = dict.fromkeys(BURNING, fire_video) | {"pump room": f"rtsp://127.0.0.1:{free_port()}/1"}
    page = {"password": PASSWORD, "accounts": accounts_file(folder / "accounts.yaml")}
    bundle = colour_bundle(folder / "bundle", name=MARKUP)
    with running_node(folder, model=bundle, cameras=cameras, page=page) as node:
        node.wait_for(lambda: node.status()["faults"], "the pump room's fault")
        yield node


@pytest.fixture
def node(shared_node):
    for camera in BURNING:
        end_fire(shared_node, camera)
    for record in shared_node.get("/api/alarms?state=open").json()["records"]:
        shared_node.post(f"/api/alarms/{record['event']['id']}/acknowledge")
    shared_node.wait_for(lambda: not shared_node.status()["ended_alarms"], "calm")
    return shared_node


@pytest.fixture
def page(browser, node):
    with tab(browser, node.url) as page:
        expect(page.locator("#headline")).to_have_text("Fault")
        yield page


def camera_status(node, camera):
    return next(status for status in node.status()["cameras"] if status["name"] == camera)


def start_fire(node, camera):
    node.post(f"/api/cameras/{camera}/mute", minutes=0)
    return node.wait_for(lambda: camera_status(node, camera)["alarms"], "an alarm")[0]["id"]


def end_fire(node, camera):
    node.post(f"/api/cameras/{camera}/mute", minutes=60)
    node.wait_for(lambda: not camera_status(node, camera)["alarms"], "the alarm's end")


def record_of(node, alarm):
    return next(
        record for record in node.get("/api/alarms").json()["records"] if record["event"]["id"] == alarm
    )


def row(page, alarm, among="#open-alarms"):
    return page.locator(f'{among} li[data-key$="{alarm}"]')


def card(page, camera):
    return page.locator(".camera", has_text=camera)


def test_a_new_alarm_sounds_stands_out_and_is_acknowledged_by_itself(page, node):
    expect(page.locator("#blocked")).to_be_in_viewport()
    button(page, "Turn on sound").click()
    expect(page.locator("#blocked")).to_be_hidden()
    assert page.evaluate("loudness()") == 0

    first = start_fire(node, "belt 3")
    wait_until(lambda: page.evaluate("loudness()") > 0.3, "the sound")
    page.locator("#acknowledge").click()
    expect(page.locator("#headline")).to_have_text("Fire alarm, acknowledged")
    wait_until(lambda: not page.evaluate("isPlaying"), "silence")
    colour = "getComputedStyle(banner).backgroundColor"
    acknowledged_colour = page.evaluate(colour)

    second = start_fire(node, "portal")
    expect(page).to_have_title("NEW · Fire alarm on portal · test")
    wait_until(lambda: page.evaluate("loudness()") > 0.3, "the sound")
    assert page.evaluate(colour) != acknowledged_colour
    expect(page.locator("#open-alarms li").first).to_contain_text("Fire alarm on portal New")
    expect(row(page, second).locator("img")).to_have_js_property("naturalWidth", 640)
    expect(row(page, second).locator(".reason")).to_have_text(
        record_of(node, second)["event"]["reason"], ignore_case=True
    )
    expect(row(page, first)).to_contain_text("Acknowledged by shift-boss")

    end_fire(node, "belt 3")
    third = start_fire(node, "belt 3")
    expect(page.locator("#headline")).to_have_text("Fire alarm on portal, and 1 more")
    button(row(page, third), "Acknowledge").click()
    expect(row(page, third)).to_contain_text("Acknowledged by shift-boss")
    assert not record_of(node, second)["acknowledged"]
    assert page.evaluate("isPlaying")


def test_an_alarm_that_ended_unseen_stays_open_until_it_is_acknowledged(page, node):
    alarm = start_fire(node, "portal")
    end_fire(node, "portal")
    expect(row(page, alarm)).to_contain_text("Ended, not acknowledged")
    expect(page.locator("#banner")).to_have_attribute("data-state", "new")
    page.locator("#acknowledge").click()
    expect(row(page, alarm)).to_have_count(0)
    expect(row(page, alarm, "#alarms")).to_contain_text(re.compile(r"lasted \d+ s"))


def test_the_page_goes_on_while_the_mute_dialog_is_open(page, node):
    start_fire(node, "portal")
    button(card(page, "portal"), "Mute").click()
    expect(page.locator("#mute-warning")).to_be_visible()
    page.get_by_label("Reason").fill(f"welding {MARKUP}")
    start_fire(node, "belt 3")
    expect(page.locator("#headline")).to_contain_text("and 1 more")
    page.locator("#acknowledge").click()
    expect(page.locator("#headline")).to_have_text("Fire alarm on belt 3")
    button(page, "Mute camera").click()
    expect(page.locator("#problems")).to_contain_text(f"welding {MARKUP} · shift-boss")
    expect(page.locator("#model")).to_contain_text(MARKUP)


def test_a_double_click_on_unmute_unmutes(page, node):
    node.post("/api/cameras/pump room/mute", minutes=60)
    button(card(page, "pump room"), "Unmute").click()
    # The worst case: between the two clicks, Mute has come to lie under the pointer.
    button(card(page, "pump room"), "Mute").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.locator("#mute")).to_be_hidden()
    assert not camera_status(node, "pump room")["muted_seconds"]


def test_a_row_stays_under_the_pointer_and_its_mark_can_be_cleared(page, node):
    node.post("/api/cameras/pump room/mute", minutes=60, reason="grinding")
    expect(page.locator("#problems")).to_contain_text("grinding")
    aimed = page.locator("#alarms li").first.get_attribute("data-key").split("/")[1]
    target = button(row(page, aimed, "#alarms"), "False alarm")
    target.hover()
    place = target.bounding_box()
    node.post("/api/cameras/pump room/mute", minutes=0)  # A line above goes, with the page at its top.
    expect(page.locator("#problems")).not_to_contain_text("grinding")
    assert target.bounding_box() == pytest.approx(place, abs=2)
    live = start_fire(node, "portal")
    expect(row(page, live, "#alarms")).to_be_attached()
    assert target.bounding_box() == pytest.approx(place, abs=2)
    expect(target).to_be_enabled()
    page.mouse.down()
    page.mouse.up()
    expect(row(page, aimed, "#alarms")).to_contain_text("Marked false by shift-boss")
    assert record_of(node, live)["verdict"] is None
    target.click()
    expect(target).to_have_attribute("aria-pressed", "false")
    assert record_of(node, aimed)["verdict"] is None


def test_an_open_alarm_stays_on_top_of_ten_newer_ones(page, node):
    live = start_fire(node, "belt 3")
    for _ in range(10):
        node.post(f"/api/alarms/{start_fire(node, 'portal')}/acknowledge")
        end_fire(node, "portal")
    expect(page.locator("#alarms li", has_text="portal")).to_have_count(10)
    expect(page.locator("#open-alarms li")).to_have_count(1)
    expect(row(page, live)).to_be_in_viewport()


def test_the_history_is_filtered_and_the_filter_is_kept_in_the_address(page):
    alarms = page.locator("#alarms li")
    page.locator("[name=camera]").select_option("pump room")
    expect(alarms).to_have_count(1)
    page.reload()
    expect(alarms).to_have_text([re.compile("pump room.*lasted 1 min 35 s.*Clip was lost", re.DOTALL)])
    expect(page.locator("[name=camera]")).to_have_value("pump room")

    page.locator("[name=camera]").select_option("")
    for field, day in (("from", 6), ("to", 8)):
        page.locator(f"[name={field}]").fill(f"{(PAST + timedelta(days=day)).astimezone():%F}")
    expect(alarms).to_have_count(3)
    page.locator("[name=state]").select_option("true")
    page.goto(page.url)
    expect(alarms).to_have_text([re.compile("Marked real")])

    page.goto(page.url.partition("?")[0])
    button(page, "Show older events").click()
    expect(page.locator("#events li")).to_have_count(70)


def test_a_mute_shows_beside_a_fault_with_its_end(page, node):
    node.post("/api/cameras/pump room/mute", minutes=60)
    until = node.wait_for(lambda: camera_status(node, "pump room")["mute"], "the mute")["until"]
    end = f"{datetime.fromisoformat(until).astimezone():%H:%M}"
    expect(card(page, "pump room").locator(".tag")).to_have_text(["Lost", f"Muted until {end}"])
    expect(page.locator("#problems")).to_contain_text(f"pump room: No alarms until {end}")
    expect(page.locator("#problems")).to_contain_text("pump room: No picture")


def test_a_phone_shows_the_picture_first_and_plays_the_clip(page, node):
    page.set_viewport_size({"width": 320, "height": 640})
    alarm = row(page, start_fire(node, "portal"))
    picture, clip = alarm.locator("img"), alarm.get_by_role("link", name="Play clip")
    expect(picture).to_have_js_property("naturalWidth", 640)
    expect(picture).to_be_in_viewport(ratio=1)
    assert picture.bounding_box()["y"] < alarm.locator("h3").bounding_box()["y"]
    expect(clip).to_be_visible()
    assert clip.bounding_box()["height"] >= 44
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    with page.expect_popup() as opened:
        clip.click()
    expect(opened.value.locator("video")).to_have_js_property("readyState", 4)
    opened.value.close()

    button(page, "Show older events").focus()
    for _ in range(25):
        page.keyboard.press("Shift+Tab")
        gap = "document.activeElement.getBoundingClientRect().top - banner.getBoundingClientRect().bottom"
        assert page.evaluate(gap) >= 0


def test_a_mask_is_drawn_tried_on_the_last_alarm_and_saved(page, node):
    node.wait_for_clip(start_fire(node, "portal"))
    button(card(page, "portal"), "Masks").click()
    expect(page.locator("#drawing img")).to_have_js_property("naturalWidth", 640)
    drawing = page.locator("#drawing svg")

    def draw_and_try(corners):
        size = drawing.bounding_box()
        for x, y in corners:
            drawing.click(position={"x": x * size["width"], "y": y * size["height"]})
        button(page, "Try on the last alarm").click()

    draw_and_try([(0.01, 0.01), (0.05, 0.01), (0.05, 0.05)])
    expect(page.locator("#trial")).to_contain_text("1 alarm without these masks, and 1 with them")
    button(page, "Remove all").click()
    corners = [(0.01, 0.01), (0.99, 0.01), (0.99, 0.99), (0.01, 0.99)]
    draw_and_try(corners)
    expect(page.locator("#trial")).to_contain_text("1 alarm without these masks, and none with them")
    assert not camera_status(node, "portal")["drawn_masks"]
    button(page, "Save").click()
    expect(card(page, "portal")).to_contain_text("1 mask")
    assert camera_status(node, "portal")["drawn_masks"] == [
        [pytest.approx(corner, abs=0.01) for corner in corners]
    ]
    assert node.events("masks_changed")[-1]["by"] == "shift-boss"
    node.post("/api/cameras/portal/masks", masks=[])


def test_a_viewer_sees_an_alarm_and_no_button_to_act_with(browser, node):
    alarm = start_fire(node, "belt 3")
    with tab(browser, node.url, "gatehouse") as page:
        expect(row(page, alarm)).to_be_visible()
        expect(card(page, "belt 3").locator("img")).to_have_js_property("naturalWidth", 640)
        expect(page.get_by_role("button", name=re.compile("Acknowledge|ute|Masks|Real|False"))).to_have_count(
            0
        )


def test_a_stopped_node_leaves_its_last_alarm_and_a_failed_action_is_named(page, node):
    node.reload(recordings={"seconds_after": 60})
    node.wait_for_event("settings_reloaded")
    alarm = start_fire(node, "belt 3")
    expect(row(page, alarm)).to_contain_text("Clip is still recording")
    node.stop(signal.SIGKILL)
    node.settings["recordings"] = {"seconds_after": 1}
    try:
        expect(page.locator("#headline")).to_have_text("No contact with the node")
        expect(page.locator("#detail")).to_contain_text("Last known: fire alarm on belt 3")
        button(page.locator("#alarms li").last, "Real fire").click()
        expect(page.locator("#failure")).to_contain_text(
            re.compile("Could not mark the .* alarm on .* No answer")
        )
        expect(page.locator("#failure")).to_be_in_viewport(ratio=1)
        assert page.evaluate("isPlaying")
        button(row(page, alarm), "Silence here").click()
        wait_until(lambda: not page.evaluate("isPlaying"), "silence")
    finally:
        node.start()
    wait_until(lambda: page.evaluate("isPlaying"), "the sound")
    expect(row(page, alarm)).to_contain_text("Clip was lost")
    button(row(page, alarm), "Acknowledge").click()
    expect(page.locator("#failure")).to_be_hidden()
