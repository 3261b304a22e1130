import itertools

import numpy as np
import onnx
import pytest

from minefire.core.bundle import describe_file, read_manifest
from minefire.core.images import write_jpeg
from minefire.data.dataset import Dataset, Sample
from minefire.registry.store import Registry
from support.bundles import colour_bundle

BOX = (100, 60, 180, 140)
_names = (f"model-{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture
def registry(store):
    """An empty registered model. Making a store takes seconds, so the tests share one."""
    return Registry.embedded(next(_names), store, create=True)


@pytest.fixture
def bundle(tmp_path):
    """Makes a model that boxes whatever has more than `least` of red over blue."""

    def make(name, least=120):
        folder = colour_bundle(tmp_path / name, name=name)
        file = folder / "model-fp32.onnx"
        model = onnx.load(file)
        (limit,) = (tensor for tensor in model.graph.initializer if tensor.name == "least")
        limit.float_data[:] = [least]
        onnx.save(model, file)
        manifest = read_manifest(folder)
        manifest.model_copy(update={"files": manifest.files | {file.name: describe_file(file)}}).save(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def val(tmp_path_factory):
    """By redness: 24 strong fires (255), one middling (220), 12 faint (150), and 12 lamps (100)."""
    folder, samples = tmp_path_factory.mktemp("val"), []
    for index, redness in enumerate([255] * 24 + [220] + [150] * 12 + [100] * 12):
        image = np.full((192, 320, 3), 40, np.uint8)
        image[BOX[1] : BOX[3], BOX[0] : BOX[2]] = (255 - redness, 140, 255)
        write_jpeg(path := folder / f"{index}.jpg", image, 100)
        boxes = np.array([BOX] * (redness > 100), np.float32).reshape(-1, 4)
        ids = np.zeros(len(boxes), np.int64)
        samples.append(
            Sample(
                path,
                320,
                192,
                boxes,
                ids,
                (True, True),
                "val",
                str(index),
                "<b>site</b>",
                0.2,
                f"image {index}",
            )
        )
    return Dataset(("fire", "smoke"), tuple(samples))
