import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minefire.core.boxes import box_iou
from minefire.core.bundle import Postprocessing
from minefire.core.letterbox import letterbox
from minefire.core.postprocess import postprocess

CLASSES = ("fire", "smoke")
FRAME = letterbox(np.zeros((320, 320, 3), np.uint8), 320, 32)


def detect(boxes, scores, least, **settings):
    return postprocess(
        np.array(boxes, np.float32),
        np.array(scores, np.float32),
        FRAME,
        classes=CLASSES,
        min_scores=np.full(2, least, np.float32),
        settings=Postprocessing(**settings),
    )


def test_iou_of_known_boxes():
    others = np.array([[5, 0, 15, 10], [20, 20, 30, 30], [3, 3, 3, 3]], np.float32)
    assert box_iou(np.array([[0, 0, 10, 10]], np.float32), others)[0] == pytest.approx([1 / 3, 0, 0])


def test_a_wide_frame_is_not_padded_to_a_square():
    assert letterbox(np.zeros((720, 1280, 3), np.uint8), 320, 32).pixels.shape == (192, 320, 3)


@pytest.mark.parametrize("column", range(600, 604))
def test_shrinking_a_720p_frame_skips_no_pixel(column):
    frame = np.zeros((720, 1280, 3), np.uint8)
    frame[:, column] = 255
    assert letterbox(frame, 320, 32).pixels[0].max() == 64


@given(st.integers(1, 900), st.integers(1, 900))
def test_the_letterboxed_picture_maps_back_onto_the_whole_image(width, height):
    frame = letterbox(np.full((height, width, 3), 255, np.uint8), 320, 32)
    rows, columns = np.nonzero(frame.pixels[..., 0] == 255)
    picture = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]], np.float32)
    assert frame.to_original(picture / 2)[0] == pytest.approx([0, 0, width / 2, height / 2], abs=1e-2)
    assert max(frame.pixels.shape[:2]) == 320
    assert min(frame.pixels.shape[:2]) % 32 == 0


def test_a_box_suppresses_only_its_own_class():
    boxes = [[10, 10, 110, 110], [12, 10, 112, 110], [10, 10, 110, 110]]
    found = detect(boxes, [[0.9, 0], [0.8, 0], [0, 0.7]], 0.3, box_voting=False)
    assert [(each.label, each.box[0]) for each in found] == [("fire", 10), ("smoke", 10)]


def test_rival_boxes_vote_by_score_and_overlap():
    (found,) = detect([[0, 0, 100, 100], [0, 0, 80, 100]], [[0.8, 0], [0.5, 0]], 0.6)
    assert found.box[2] == pytest.approx((0.8 * 100 + 0.5 * 0.8 * 80) / (0.8 + 0.5 * 0.8))


def test_a_box_outside_the_image_is_dropped():
    assert len(detect([[330, 10, 400, 50]], [[0.9, 0]], 0.3)) == 0


@given(st.integers(0, 10_000), st.floats(0.05, 0.9))
def test_a_higher_threshold_only_removes_detections(seed, threshold):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (40, 2))
    boxes, scores = np.hstack((corners, corners + rng.uniform(40, 100, (40, 2)))), rng.random((40, 2))
    every, strong = detect(boxes, scores, 0.001), detect(boxes, scores, threshold)
    np.testing.assert_allclose(every.boxes[every.scores >= threshold], strong.boxes, atol=1e-3)
