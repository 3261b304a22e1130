import numpy as np
import pytest

from minefire.core.errors import MinefireError
from minefire.data.demo.generate import generate_demo
from minefire.data.prepare import load_dataset
from minefire.synthetic.combustion import Flame, Plume
from minefire.synthetic.lights import add_decoy


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_each_split_has_both_classes_and_empty_scenes(demo_data):
    dataset = load_dataset(demo_data)
    assert len({sample.scene for sample in dataset.samples}) == len(list(demo_data.rglob("*.jpg")))
    for split in ("train", "val", "test"):
        samples = dataset.split(split)
        assert {class_id for sample in samples for class_id in sample.class_ids} == {0, 1}
        assert np.mean([sample.is_negative for sample in samples]) == pytest.approx(0.25, abs=0.05)


def test_the_seed_decides_the_files(tmp_path):
    generate_demo(tmp_path / "a", 4, seed=1)
    generate_demo(tmp_path / "b", 4, seed=2)
    assert contents(tmp_path / "a") != contents(tmp_path / "b")
    generate_demo(tmp_path / "b", 4, seed=1)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "photo.jpg").write_bytes(b"mine")
    with pytest.raises(MinefireError, match="not demo scenes"):
        generate_demo(tmp_path, 4, seed=0)
    assert (tmp_path / "photo.jpg").read_bytes() == b"mine"


@pytest.mark.parametrize(
    ("source", "level"), [(Flame(100, 150, 40, 60, 7), 150), (Plume(100, 150, 60, 90, 0.5, 160, 7), 40)]
)
def test_a_box_fits_what_is_painted(source, level):
    image = np.zeros((200, 200, 3), np.uint8)
    box = source.paint(image, 3)
    rows, columns = np.nonzero(image[..., 2] > level)
    assert box == pytest.approx((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1), abs=3)


@pytest.mark.parametrize("shape", [(16, 16), (20, 300), (320, 320)])
def test_a_decoy_lights_up_its_box(shape):
    for seed in range(20):
        image = np.zeros((*shape, 3), np.uint8)
        x1, y1, x2, y2 = (max(round(edge), 0) for edge in add_decoy(image, np.random.default_rng(seed)))
        assert image[y1:y2, x1:x2].max() > 100
