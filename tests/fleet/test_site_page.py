"""The site's page in Chromium, with real nodes and with simulated ones."""

import json
import re
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from minefire.core.bundle import bundle_hash
from minefire.edge.settings import PageSettings
from minefire.fleet.settings import FleetSettings
from minefire.fleet.site_page import serving_site
from minefire.flows.serve import site_page
from minefire.pipeline.processes.servers import Address
from minefire.pipeline.settings import load_params
from support.browser import PASSWORD, accounts_file, button, tab
from support.bundles import colour_bundle
from support.node import demo_video, running_node
from support.servers import free_port, http_server, wait_until

pytestmark = pytest.mark.slow


@contextmanager
def served_site(workspace, urls, champion="none"):
    page = PageSettings(port=free_port(), accounts=accounts_file(workspace / "accounts.yaml"))
    with serving_site(FleetSettings(nodes=urls), page, workspace, "site", lambda *_: champion) as threads:
        yield f"http://127.0.0.1:{page.port}"
        threads.check()


def test_the_page_follows_three_real_nodes(browser, tmp_path, monkeypatch):
    monkeypatch.setenv("MINEFIRE_NODE_PASSWORD", PASSWORD)
    champion, older = colour_bundle(tmp_path / "new"), colour_bundle(tmp_path / "old", name="older")
    calm, fire = (
        demo_video(tmp_path / "calm.mp4", "empty", seconds=2),
        demo_video(tmp_path / "fire.mp4", "fire"),
    )
    plan = {"shaft 2": (champion, fire), "crusher": (older, calm), "adit": (champion, calm)}
    with ExitStack() as stack:
        nodes = {
            name: stack.enter_context(
                running_node(
                    tmp_path / name, model=model, cameras={"belt": video}, page={"password": PASSWORD}
                )
            )
            for name, (model, video) in plan.items()
        }
        urls, shaft = {name: node.url for name, node in nodes.items()}, nodes["shaft 2"]
        with served_site(tmp_path, urls, bundle_hash(champion)) as url, tab(browser, url) as page:
            expect(page.locator("#headline")).to_have_text("Fire alarm on shaft 2 / belt")
            expect(page.locator(".node .model")).to_contain_text(
                ["is the champion", "is not the", "is the champion"]
            )
            page.locator(".camera").last.scroll_into_view_if_needed()
            expect(page.locator(".camera img").last).to_have_js_property("naturalWidth", 640)
            alarm = page.locator("#open-alarms li")
            expect(alarm.locator("img")).to_have_js_property("naturalWidth", 640)
            assert page.evaluate("isPlaying")

            path = f"{url}/api/nodes/shaft 2/alarms/{shaft.wait_for_event('alarm_started')['id']}"
            with httpx.Client(auth=("gatehouse", PASSWORD), trust_env=False, timeout=120) as viewer:
                assert viewer.post(f"{path}/acknowledge", json={}).status_code == 403
                assert viewer.get(f"{path}/boxes.jpg", auth=("gatehouse", "wrong")).status_code == 401
                expect(alarm.get_by_role("link", name="Play clip")).to_be_visible()
                part = viewer.get(f"{path}/clip.mp4", headers={"Range": "bytes=4-7"})
                assert (part.status_code, part.content) == (206, b"ftyp")
            assert not shaft.events("alarm_acknowledged")

            button(alarm, "Acknowledge").click()
            expect(alarm).to_contain_text("Acknowledged by shift-boss (via operator)")
            button(alarm, "Real fire").click()
            expect(page.locator("#alarms")).to_contain_text("Marked real by shift-boss (via operator)")
            button(page.locator(".camera", has_text="adit"), "Mute").click()
            page.get_by_label("Reason").fill("welding")
            button(page, "Mute camera").click()
            expect(page.locator("#problems")).to_contain_text(
                re.compile("adit / belt: No alarms until .* welding")
            )
            page.locator("[name=node]").select_option("adit")
            expect(page.locator("#alarms li")).to_have_count(0)
            expect(page.locator("#events")).to_contain_text("adit / belt: Muted for 15 min")

            shaft.stop()
            expect(page.locator("#problems")).to_contain_text("shaft 2: No contact since")
            expect(alarm).to_contain_text("No contact: last known state")

        monkeypatch.setenv("MINEFIRE_NODE_PASSWORD", "a-wrong-password")
        with served_site(tmp_path, urls) as url, tab(browser, url) as page:
            expect(page.locator("#open-alarms li")).to_contain_text("Fire alarm on shaft 2 / belt No contact")
            expect(page.locator("#problems li", has_text="crusher")).to_contain_text("wrong password")


def simulated_nodes(alarms):
    """A node of 16 cameras under each path. `alarms` maps a node to whether its alarm is acknowledged."""

    def status(name):
        cameras = [
            {"name": f"camera {index}", "state": "watching", "fps": 5, "muted_seconds": 0, "alarms": []}
            for index in range(16)
        ]
        if name in alarms:
            alarm = {"id": "a" * 32, "label": "fire", "acknowledged": alarms[name], "marked_false": False}
            cameras[-1]["alarms"] = [alarm]
        model = {"follows": "models:/site@champion", "name": "site v1", "bundle_hash": "none"}
        fixed = {
            "version": "0",
            "heartbeat": 1,
            "shadow": None,
            "faults": [],
            "warnings": [],
            "undelivered": {},
        }
        return {"node": name, "model": model, "cameras": cameras, **fixed}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            name, _, route = self.path[1:].partition("/api/")
            body = json.dumps(
                {"format_version": 1} | (status(name) if route == "status" else {"records": []})
            )
            self.send_response(404 if ".jpg" in route else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            alarms[self.path.split("/")[1]] = True
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    return http_server(Handler)


def test_the_page_follows_50_nodes_of_16_cameras(browser, tmp_path):
    alarms = {}
    with (
        simulated_nodes(alarms) as nodes,
        served_site(tmp_path, {f"node-{index}": f"{nodes}/node-{index}" for index in range(50)}) as url,
        tab(browser, url) as page,
    ):
        expect(page.locator("#detail")).to_have_text("Watching 800 cameras")
        page.locator(".camera").last.scroll_into_view_if_needed()
        wait_until(
            lambda: page.title() and any("node-49/cameras" in url for url in page.requested), "a picture"
        )
        alarms["node-49"] = False
        expect(page.locator("#headline")).to_have_text("Fire alarm on node-49 / camera 15")
        page.locator("#acknowledge").click()
        expect(page.locator("#headline")).to_have_text("Fire alarm, acknowledged")
        assert len({url.partition("?")[0] for url in page.requested if "live.jpg" in url}) < 60


@pytest.mark.parametrize(("password", "status"), [("", 200), (PASSWORD, 401)])
def test_serve_guards_the_page_with_its_own_password(tmp_path, monkeypatch, password, status):
    fleet = FleetSettings(nodes={"shaft": f"http://127.0.0.1:{free_port()}"})
    params = load_params(Path(__file__).parents[2] / "params.yaml").model_copy(update={"fleet": fleet})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINEFIRE_PASSWORD", password)
    address = Address("127.0.0.1", free_port())
    with site_page(params, address, None), httpx.Client(trust_env=False, timeout=120) as http:
        assert http.get(address.url).status_code == status
        [node] = http.get(f"{address.url}/api/overview", auth=("admin", password)).json()["nodes"]
        assert node["name"] == "shaft" and node["error"]
