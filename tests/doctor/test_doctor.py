import json
import os

import pytest

from minefire.core.errors import MinefireError
from support.bundles import colour_bundle
from support.cli import minefire
from support.node import demo_video
from support.servers import free_port
from support.workspace import NANO, small_workspace


def doctor(*arguments, **options):
    done = minefire("doctor", *arguments, "--json", **options)
    findings = {finding["subject"]: finding for finding in json.loads(done.stdout)}
    problems = {subject for subject, finding in findings.items() if finding["state"] == "problem"} - {"Disk"}
    assert done.returncode == any(finding["state"] == "problem" for finding in findings.values())
    return findings, problems, done.stdout + done.stderr


def test_a_node_has_its_model_and_each_camera_tried(tmp_path):
    cameras = {
        "belt": str(demo_video(tmp_path / "belt.mp4", "empty", seconds=1)),
        "dead": f"rtsp://admin:hunter2-secret@127.0.0.1:{free_port()}/stream",
    }
    settings = {
        "model": str(colour_bundle(tmp_path / "good")),
        "shadow": str(colour_bundle(tmp_path / "blind", probe_score=0.2)),
        "cameras": cameras,
    }
    (tmp_path / "node.yaml").write_text(json.dumps(settings))
    findings, problems, printed = doctor(tmp_path / "node.yaml")
    assert problems == {"Shadow model", "Camera dead"}
    assert all(findings[subject]["fix"] for subject in problems)
    assert "Connection refused" in findings["Camera dead"]["detail"]
    assert "hunter2" not in printed
    assert not (tmp_path / "node-state").exists()


def test_a_workspace_has_its_data_weights_and_registry_tried(tmp_path):
    (data := tmp_path / "data").mkdir()
    candidates = {"minefire-nano": NANO | {"weights": "lost.safetensors"}}
    workspace = small_workspace(tmp_path / "site", data, candidates=candidates)
    data.rmdir()
    environment = os.environ | {"MLFLOW_TRACKING_URI": f"http://me:hunter2@127.0.0.1:{free_port()}"}
    findings, problems, printed = doctor(cwd=workspace, env=environment)
    assert problems == {"Data", "Weights", "Registry"}
    assert "lost.safetensors" in findings["Weights"]["detail"]
    assert "hunter2" not in printed


@pytest.mark.parametrize(
    "login",
    ["me:hunter2", "http:/me:hunter2", "http://me:hunter2/x", "http://me:x hunter2", "http://me:[hunter2]"],
)
def test_a_mistyped_login_in_the_registrys_address_is_not_shown(login):
    from minefire.registry.store import Registry

    with pytest.raises(MinefireError, match="not a valid address") as refusal:
        Registry.open("model", f"{login}@127.0.0.1:{free_port()}")
    assert "hunter2" not in str(refusal.value)
    assert Registry.open("model", "sqlite:////home/me@site/mlflow.db").uri
