import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest

from minefire import Detector
from minefire.core.errors import MinefireError
from minefire.core.images import read_image, write_jpeg
from minefire.runtime.engines import FRAMES_BEFORE_COMPILING, OnnxRuntime, is_x86, wait_for_compiles
from support.bundles import colour_bundle, orange_frame
from support.cli import minefire


@pytest.fixture
def bundle(tmp_path):
    return colour_bundle(tmp_path / "bundle")


def test_boxes_are_in_the_pixels_of_the_frame(bundle):
    (found,) = Detector.load(bundle)(orange_frame((400, 200, 800, 600), 1280, 720))
    assert (found.label, found.box) == ("fire", pytest.approx((400, 200, 800, 600), abs=4))


def test_the_shipped_threshold_applies_unless_another_is_given(tmp_path):
    detector = Detector.load(colour_bundle(tmp_path, score=0.2, threshold=0.3))
    assert [len(detector(orange_frame(), least)) for least in (None, 0.1)] == [0, 1]


def test_threads_that_make_the_first_call_together_do_not_deadlock(bundle):
    command = [sys.executable, Path(__file__).with_name("first_frames.py"), bundle]
    for _ in range(4):
        assert subprocess.run(command, capture_output=True, timeout=120).stdout == b"4\n"


@pytest.mark.parametrize("bulk", [False, True])
def test_threads_get_their_own_results_while_a_shape_is_compiled(bundle, bulk):
    detector, lefts = Detector.load(bundle, bulk=bulk), [left % 100 for left in range(260)]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda left: detector(orange_frame((left, 10, 200, 90))).boxes[0, 0], lefts)
    assert list(found) == pytest.approx(lefts, abs=0.01)


@pytest.mark.skipif(not is_x86(), reason="Only OpenVINO compiles.")
def test_frames_go_on_while_a_shape_is_compiled(bundle):
    detector, started, released = Detector.load(bundle), threading.Event(), threading.Event()
    core = detector._engine._core

    def compile_slowly(*arguments):
        started.set()
        assert released.wait(60), "a frame waited for the compile"
        return core.compile_model(*arguments)

    detector._engine._core = SimpleNamespace(compile_model=compile_slowly)
    found = [len(detector(orange_frame())) for _ in range(FRAMES_BEFORE_COMPILING + 5)]
    assert started.wait(60)
    released.set()
    wait_for_compiles()
    assert (1, 192, 320, 3) in detector._engine._compiled
    assert {*found, len(detector(orange_frame()))} == {1}


@pytest.mark.parametrize("image", [None, "a.jpg", np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8)])
def test_what_is_not_an_image_is_refused(bundle, image):
    with pytest.raises(MinefireError, match="uint8 array"):
        Detector.load(bundle)(image)


def test_a_changed_file_is_never_loaded(bundle):
    with (bundle / "model-fp32.onnx").open("ab") as model:
        model.write(b"\0")
    with pytest.raises(MinefireError, match=r"model-fp32\.onnx.*SHA-256"):
        Detector.load(bundle)


def test_a_nan_is_an_error_and_not_a_quiet_scene(tmp_path):
    with pytest.raises(MinefireError, match="non-finite"):
        Detector.load(colour_bundle(tmp_path, score="nan", probe_score=0.9))(orange_frame())


def test_probes_tell_a_working_model_from_a_wrong_one(bundle, tmp_path):
    Detector.load(bundle).check_probes()
    with pytest.raises(MinefireError, match=r"probe-0\.jpg"):
        Detector.load(colour_bundle(tmp_path / "wrong", probe_score=0.4)).check_probes()


def test_every_shipped_precision_passes_its_probes_on_both_engines(tiny_bundle):
    manifest = Detector.load(tiny_bundle).manifest
    assert any(probe.detections for probe in manifest.probes)
    for precision, shipped in manifest.precisions.items():
        Detector.load(tiny_bundle, precision=precision).check_probes()
        Detector(tiny_bundle, manifest, precision, OnnxRuntime(tiny_bundle / shipped.file)).check_probes()


def test_detecting_does_not_import_the_training_stack(bundle):
    script = (
        "import sys, numpy, minefire;"
        "minefire.Detector.load(sys.argv[1])(numpy.zeros((64, 64, 3), 'uint8'));"
        "print(sorted({'torch', 'mlflow', 'prefect', 'dvc', 'ultralytics', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, bundle], text=True).strip() == "[]"


def test_predict_checks_a_folder_and_names_what_it_could_not_read(bundle, tmp_path):
    photos = tmp_path / "photos"
    write_jpeg(photos / "巷道" / "a.JPG", orange_frame())
    (photos / "broken.jpg").write_text("not an image")
    done = minefire("predict", bundle, photos, "--json", "--save", tmp_path / "drawn")
    broken, good = json.loads(done.stdout)
    assert (done.returncode, "broken.jpg" in done.stderr, "error" in broken) == (1, True, True)
    assert good["detections"][0]["box"] == pytest.approx([100, 60, 180, 140], abs=2)
    assert read_image(tmp_path / "drawn" / "巷道" / "a.JPG.boxes.jpg").shape == (192, 320, 3)


def test_predict_gives_each_frame_of_a_video(bundle, tmp_path):
    with av.open(tmp_path / "clip.mp4", "w") as video:
        stream = video.add_stream("mpeg4", rate=10, width=320, height=192)
        for frame in [orange_frame((0, 0, 0, 0))] * 3 + [orange_frame()] * 2:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        video.mux(stream.encode())
    results = json.loads(minefire("predict", bundle, tmp_path / "clip.mp4", "--json").stdout)
    assert [result["seconds"] for result in results if result["detections"]] == [0.3, 0.4]


def test_a_mistake_gets_a_message_and_no_traceback(bundle, tmp_path):
    done = minefire("predict", bundle, tmp_path / "absent.jpg")
    assert (done.returncode, done.stdout) == (1, "")
    assert "absent.jpg: no such file" in done.stderr
    assert "Traceback" not in done.stderr
