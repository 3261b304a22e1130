"""Frames picked from video, and the store that holds them."""

from collections import defaultdict

import av
import cv2
import numpy as np
import pytest

from minefire.core.detections import Detection
from minefire.core.errors import MinefireError
from minefire.data.frame_store import FrameStore
from minefire.data.harvest import find_flaw, harvest
from minefire.data.prepare import settings_for
from minefire.data.reading.source import read_source
from minefire.data.settings import DEFAULT_CLASSES
from support.bundles import colour_bundle
from support.cli import minefire
from support.label_sets import jpeg, write

ROADWAY = cv2.cvtColor(
    cv2.resize(np.random.default_rng(0).integers(20, 200, (45, 80), np.uint8), (320, 180)), cv2.COLOR_GRAY2BGR
)
FLAME_SECONDS = [*range(10, 30), *range(45, 49)]
GLARE_SECOND, BLURRED_SECOND = 14, 20


def scene_at(second):
    pixels = ROADWAY.copy()
    if second == GLARE_SECOND:
        return np.full_like(pixels, 255)
    if second in FLAME_SECONDS:
        cv2.circle(pixels, (40 + 5 * second, 90), 20 + 8 * (second % 3), (0, 140, 255), cv2.FILLED)
    return cv2.GaussianBlur(pixels, (0, 0), 8) if second == BLURRED_SECOND else pixels


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "=belt 2.mp4"
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 2, {"preset": "ultrafast"}, width=320, height=180)
        for index in range(120):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene_at(index // 2), "bgr24")))
        container.mux(stream.encode())
    return path


def read(folder, **options):
    return read_source(settings_for(folder, **options).sources[0], DEFAULT_CLASSES, folder)


def second_of(item):
    return float(item.name.rpartition("-")[2].removesuffix("s.jpg"))


def test_each_event_gives_a_few_clear_frames(video, tmp_path):
    with FrameStore(tmp_path / "out", DEFAULT_CLASSES) as store:
        tally = harvest(video, store, None, fire_free=False)
    events = defaultdict(list)
    for item in read(tmp_path / "out", unlabelled="negative").items:
        events[item.declared_scene].append(second_of(item))
    opening, long, short = events.values()
    assert opening == [0] and len(long) == 5 and 45 <= min(short) <= max(short) <= 49
    assert min(np.diff(long)) >= 1.5 and not {GLARE_SECOND, BLURRED_SECOND} & set(long)
    assert (tally["badly exposed"], tally["blurred"]) == (1, 1)
    assert not (tmp_path / "out/labels").exists() and "=" not in (tmp_path / "out/scenes.csv").read_text()


def test_fire_free_footage_keeps_glare_and_what_fools_the_model_first(video, tmp_path):
    def detect(pixels):
        is_at_25 = pixels[90, 165 - 26, 0] < 15 and pixels[90, 165 + 26, 0] < 15
        return [Detection("fire", 0.9, (0, 0, 9, 9))] if is_at_25 else []

    with FrameStore(tmp_path / "out", DEFAULT_CLASSES) as store:
        tally = harvest(video, store, detect, fire_free=True)
    items = read(tmp_path / "out").items
    assert tally["with detections"] >= 1 and GLARE_SECOND in map(second_of, items)
    assert not any(item.boxes or item.model_labelled for item in items)
    assert sum(item.false_alarm for item in items) == tally["with detections"] < len(items)


def test_a_flame_in_the_dark_is_not_badly_exposed():
    dark = np.zeros((180, 320), np.uint8)
    assert find_flaw(dark) == "badly exposed"
    assert find_flaw(cv2.circle(dark, (100, 90), 10, 230, cv2.FILLED)) is None


def test_command_writes_drafts_and_leaves_confirmed_labels_alone(video, tmp_path):
    colour_bundle(tmp_path / "bundle")
    command = ("data", "harvest", video, "--out", tmp_path / "out", "--bundle", tmp_path / "bundle")
    done = minefire(*command)
    assert done.returncode == 0, done.stderr
    first, *others = read(tmp_path / "out").items
    assert first.model_labelled and first.boxes[0][0] < 40 + 5 * second_of(first) < first.boxes[0][2]
    write(tmp_path / "out", {first.name.replace("images", "labels").replace(".jpg", ".txt"): ""})
    assert minefire(*command).returncode == 0
    confirmed, *rest = read(tmp_path / "out").items
    assert (confirmed.model_labelled, confirmed.boxes, rest) == (False, [], others)


def test_store_updates_and_removes_frames(tmp_path):
    flame = [Detection("fire", 0.7, (20, 10, 80, 50))]
    with FrameStore(tmp_path / "out", DEFAULT_CLASSES) as store:
        for name in "abc":
            store.add(name, jpeg(), "event", flame, confirmed=False)
    with FrameStore(tmp_path / "out", DEFAULT_CLASSES) as store:
        store.add("a", jpeg(), "event", [], confirmed=True, train_only=True)
        store.remove("c")
        assert store.is_confirmed("a") and not store.is_confirmed("b") and "c" not in store
    source = read(tmp_path / "out")
    negative, draft = source.items
    assert (negative.boxes, negative.given_split, source.faults) == ([], "train", [])
    assert draft.model_labelled and draft.boxes == [pytest.approx(flame[0].box)]


def test_store_refuses_a_folder_with_other_files(tmp_path):
    folder = write(tmp_path / "mine", {"data.yaml": "names: [fire, smoke]"})
    with pytest.raises(MinefireError, match="holds other files"), FrameStore(folder, DEFAULT_CLASSES):
        pass
