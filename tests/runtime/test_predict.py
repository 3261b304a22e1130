import json
from pathlib import Path

from PIL import Image

from minefire.core.images import write_jpeg
from minefire.runtime.recording import write_video
from support.bundles import colour_bundle, orange_frame
from support.cli import minefire


def test_every_file_in_a_folder_is_checked_or_named(tmp_path):
    photos = tmp_path / "photos"
    write_jpeg(photos / "calm.jpg", orange_frame((0, 0, 0, 0)))
    write_jpeg(tmp_path / "elsewhere" / "linked.jpg", orange_frame())
    (photos / "link").symlink_to(tmp_path / "elsewhere")
    (photos / "loop").symlink_to(photos)
    Image.fromarray(orange_frame()[..., ::-1]).save(photos / "fire.avif")
    write_video(photos / "clip.mp4", [(0, orange_frame())])
    for name in ("phone.heic", "broken.mp4", "calm.txt"):
        (photos / name).write_text("no picture")
    done = minefire("predict", colour_bundle(tmp_path / "bundle"), photos, "--json")
    results = {Path(result["image"]).name: result for result in json.loads(done.stdout)}
    assert {name: "error" if "error" in r else len(r["detections"]) for name, r in results.items()} == {
        "calm.jpg": 0,
        "linked.jpg": 1,
        "fire.avif": 1,
        "clip.mp4": 1,
        "phone.heic": "error",
        "broken.mp4": "error",
    }
    assert (done.returncode, "phone.heic" in done.stderr, "broken.mp4" in done.stderr) == (1, True, True)
