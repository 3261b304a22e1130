"""One `minefire serve`, from its first scheduled run to a node that has learnt from a false alarm.

The servers take long to start, so the tests share them, and each begins where the last one ended.
"""

import json
import shutil
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from minefire.data.demo.clips import demo_clip
from minefire.registry.store import Registry
from minefire.runtime.detector import Detector
from minefire.runtime.recording import write_video
from minefire.runtime.replay import replay
from support.node import demo_video, running_node
from support.servers import free_port, wait_until
from support.stack import Prefect, running
from support.workspace import alive, installed_copy, set_params, small_workspace

pytestmark = pytest.mark.slow

NANO = {"width": 0.5, "image_size": 160, "epochs": 16}
NANO["augmentation"] = {"mosaic": 0.2, "infrared": 0, "hue_degrees": 0}  # Colour has to count.
DECOYS = (2, 3)  # Seeds


@pytest.fixture(scope="module")
def webhook():
    """It turns the first call away, as a busy service does."""
    calls = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            is_busy = [call["event"] for call in calls].count("promoted") == 1 and calls[-1][
                "event"
            ] == "promoted"
            self.send_response(503 if is_busy else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield SimpleNamespace(
            url=f"http://127.0.0.1:{server.server_port}/secret-token",
            heard=lambda event: [call for call in calls if call["event"] == event],
        )
        server.shutdown()


@pytest.fixture(scope="module")
def site(tmp_path_factory, demo_data, webhook):
    root = tmp_path_factory.mktemp("serve")
    workspace = small_workspace(
        root / "site",
        demo_data,
        candidates={"minefire-nano": NANO},
        training={"from_champion": True},
        retraining={"cron": "* * * * *", "timezone": "Australia/Perth", "retry_seconds": 1},
    )
    environment = installed_copy(root / "code") | {"MINEFIRE_WEBHOOK_URL": webhook.url}
    mlflow, prefect = free_port(), free_port()
    with running(
        ["serve", "--mlflow-port", mlflow, "--prefect-port", prefect], workspace, environment
    ) as serve:
        serve.wait_for(lambda: "Ctrl-C stops it" in serve.log, "the servers")
        yield SimpleNamespace(
            folder=workspace,
            data=demo_data,
            serve=serve,
            prefect=Prefect(prefect),
            mlflow=f"http://127.0.0.1:{mlflow}",
            registry=Registry.embedded("minefire", workspace),
        )


def outcome(site, run_id, expected="COMPLETED"):
    state = site.serve.wait_for(lambda: site.prefect.ended(run_id), "a run to end")
    assert state["type"] == expected, state["message"]
    # Prefect stores tasks a little after they end.
    wait_until(
        lambda: (
            all(task["end_time"] for task in site.prefect.tasks(run_id).values()) or expected == "CRASHED"
        ),
        "its tasks",
    )
    return site.prefect.tasks(run_id)


def test_the_schedule_survives_a_killed_worker_and_makes_one_version(site, webhook):
    first = site.serve.wait_for(site.prefect.runs, "the scheduler")[0]["id"]

    def has_checkpoint():
        assert not (state := site.prefect.ended(first)), state["message"]
        return any(site.folder.glob(".minefire/checkpoints/*/checkpoint.pt"))

    site.serve.wait_for(has_checkpoint, "training to be under way")
    worker = site.serve.prefect_worker()
    its_run = worker.children(recursive=True)
    worker.kill()
    wait_until(lambda: not alive(its_run), "the killed worker's run to end")

    def started():
        site.prefect.ended(first)
        return [
            run["id"]
            for run in sorted(
                filter(lambda run: run["start_time"], site.prefect.runs()), key=lambda run: run["start_time"]
            )
        ]

    _, with_new_data, without = site.serve.wait_for(lambda: started()[2:] and started(), "two more runs")[:3]
    deployment = site.prefect.deployment()
    site.prefect.call("POST", f"/deployments/{deployment['id']}/pause_deployment")

    tasks = outcome(site, with_new_data)
    assert "Resuming after epoch" in site.prefect.log_of(tasks["train@minefire-nano"])
    assert outcome(site, without)["train@minefire-nano"]["state_name"] == "Unchanged"
    assert [version.verdict for version in site.registry.versions()] == ["promoted"]
    (summary,) = site.prefect.call(
        "POST", "/artifacts/filter", {"flow_runs": {"id": {"any_": [with_new_data]}}}
    )
    assert (
        f"{site.mlflow}/#/experiments/{site.registry.experiment_id}/runs/{site.registry.get(1).run_id}"
        in summary["data"]
    )

    outcome(site, first, "CRASHED")
    assert [call["version"] for call in webhook.heard("promoted")] == [1, 1]


def test_a_crash_reaches_the_webhook(site, webhook):
    """With a run of its own: Prefect holds back the events of one that it scheduled only minutes ago."""
    path = f"/deployments/{site.prefect.deployment()['id']}/create_flow_run"
    run_id = site.prefect.call("POST", path, {"state": {"type": "PENDING"}})["id"]
    site.prefect.call("POST", f"/flow_runs/{run_id}/set_state", {"state": {"type": "CRASHED"}})
    wait_until(lambda: any(run_id in call["text"] for call in webhook.heard("crashed")), "the webhook")


def decoy_video(path, seed):
    """A signal flare, as near as the generator comes: a flame's shape and flicker, in rose."""
    write_video(
        path,
        ((at, pixels[..., [1, 0, 2]].copy()) for at, pixels, _ in demo_clip("fire", seconds=6, seed=seed)),
    )
    return path


def test_a_false_alarm_leads_to_a_model_that_ignores_the_decoy_and_still_sees_fire(site, tmp_path):
    cameras = {f"flare-{seed}": str(decoy_video(tmp_path / f"decoy-{seed}.mp4", seed)) for seed in DECOYS}
    # In a decoy's own roadway, which the new model has been shown only as fire-free
    fire = str(demo_video(tmp_path / "fire.mp4", "fire", seed=DECOYS[0]))
    settings = {"model": "models:/minefire@champion", "registry": site.mlflow, "update_seconds": 1}
    with running_node(tmp_path / "node", cameras=cameras, **settings) as node:
        for camera in cameras:
            alarm = node.wait_for_event("alarm_started", camera=camera)["id"]
            node.mark(alarm, "false")
            node.wait_for_clip(alarm)
        set_params(site.folder, fleet={"nodes": {"portal": node.url}})
        tasks = outcome(site, site.prefect.start_run())
        assert "starts from the champion" in site.prefect.log_of(tasks["train@minefire-nano"])
        champion = site.registry.get("champion")
        assert champion.number == 2, site.registry.get(2).tags["reasons"]

        node.wait_for_model(champion.bundle_hash)
        alarms = node.events("alarm_started")

    earlier = len(alarms)
    with running_node(tmp_path / "node", cameras=cameras | {"belt": fire}, **settings) as node:
        node.wait_for_event("alarm_started", camera="belt")
        assert {event["camera"] for event in node.events("alarm_started")[earlier:]} == {"belt"}
    site.registry.download(champion, tmp_path / "bundle")
    detector = Detector.load(tmp_path / "bundle")
    assert [replay(detector, Path(video)).alarms for video in cameras.values()] == [[]] * len(cameras)


def test_bad_data_fails_once_and_tells_the_webhook(site, webhook, tmp_path):
    broken = tmp_path / "broken"
    shutil.copytree(site.folder / "data/fleet", broken)
    for image in (broken / "images").iterdir():
        image.write_bytes(b"not an image")
    set_params(site.folder, data={"sources": [str(site.data), str(broken)]}, fleet={})
    tasks = outcome(site, site.prefect.start_run(), "FAILED")
    assert [task["run_count"] for task in tasks.values() if task["state_type"] == "FAILED"] == [1]
    assert "train@minefire-nano" not in tasks
    assert "broken" in wait_until(lambda: webhook.heard("failed"), "the webhook")[-1]["text"]


def test_it_stops_cleanly_and_starts_again_with_a_new_schedule(site):
    family = site.serve.family()
    site.serve.stop(signal.SIGTERM)
    wait_until(lambda: not alive(family), "every process to end")

    set_params(site.folder, retraining={"cron": "0 3 1 1 *"})
    site.serve.launch()
    site.serve.wait_for(lambda: site.serve.log.count("Ctrl-C stops it") == 2, "the servers")
    assert [each["schedule"]["cron"] for each in site.prefect.deployment()["schedules"]] == ["0 3 1 1 *"]
    assert "Retrains: NEVER" in site.serve.log  # The first test paused it.
    assert "secret-token" not in site.serve.log
