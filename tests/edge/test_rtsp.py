import signal
import subprocess

import pytest
from pymodbus.client import ModbusTcpClient

from support.node import running_node
from support.servers import free_port, mediamtx, program, rtsp_camera

pytestmark = pytest.mark.slow
PASSWORD = "p@ss#w+rd"


def test_a_dropped_or_hung_camera_is_a_fault_until_it_is_back(tmp_path, bundle, fire_video):
    video = tmp_path / "camera.mp4"
    subprocess.run(
        [program("ffmpeg"), "-v", "error", "-i", fire_video, "-g", "10", "-bf", "0", video], check=True
    )
    with mediamtx(tmp_path / "rtsp", ("viewer", PASSWORD)) as server:
        url, port = f"{server.url}/belt", free_port()
        cameras = {
            "belt": {"source": url, "username": "viewer", "password": "${CAMERA_PASSWORD}"},
            "mistyped": url.replace("//", "//viewer:hunter2@"),
        }
        node = running_node(
            tmp_path, {"CAMERA_PASSWORD": PASSWORD}, model=bundle, cameras=cameras, modbus=port
        )

        def becomes(state, bits):
            node.wait_for(lambda: node.status()["cameras"][0]["state"] == state, state)
            node.wait_for(lambda: plc.read_holding_registers(10).registers == [bits], f"bits {bits:b}")

        with node, ModbusTcpClient("127.0.0.1", port=port, timeout=120) as plc:
            with rtsp_camera(video, url):
                becomes("watching", 0b1001)
            becomes("lost", 0b1011)  # The alarm stands: a burnt camera does not mean that the fire is out.
            with rtsp_camera(video, url) as camera:
                becomes("watching", 0b1001)
                camera.send_signal(signal.SIGSTOP)  # As after a cut cable, the connection stays open.
                becomes("lost", 0b1011)
            with rtsp_camera(video, url):
                becomes("watching", 0b1001)

            node.wait_for(lambda: len(node.events("fault_ended", camera="belt", label="lost")) >= 2, "ends")
            assert plc.read_holding_registers(1).registers == [1]
            assert node.http.get("/healthz").status_code == 503
            node.wait_for(lambda: "401 Unauthorized" in str(node.status()["faults"]), "the cause")
            shown = node.log + "".join(
                node.get(path).text for path in ("/api/status", "/api/events", "/metrics")
            )
            assert not [secret for secret in ("hunter2", "p@ss", "p%40ss") if secret in shown]
