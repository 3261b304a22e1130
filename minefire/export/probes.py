"""Chooses the frames with which a node checks that a model works on its own hardware.

They are generated scenes, so that a bundle shows nothing of the site. A model need not recognise
anything in them: a probe records what the model gave at export, however weak, and the node must get the same.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

import numpy as np

from minefire.core.bundle import Probe
from minefire.core.detections import Detection
from minefire.core.errors import MinefireError
from minefire.core.images import Pixels, read_image, write_jpeg
from minefire.core.letterbox import resize_long_side
from minefire.runtime.detector import Detector
from minefire.synthetic.scene import draw_scene

_SCENES = (("fire",), ("smoke",), ("smoke", "fire"), ()) * 4


def choose_probes(detectors: Sequence[Detector], prefix: str = "probe") -> list[Probe]:
    """One detection of each class, and a frame with none, on which all `detectors` agree.

    Writes the frames into the first detector's folder, unused ones included.
    """
    reference, frames = detectors[0], {}
    for index, contents in enumerate(_SCENES):
        scene, _ = draw_scene(contents, np.random.default_rng(index))
        path = reference.folder / f"{prefix}-{index}.jpg"
        write_jpeg(path, resize_long_side(scene, reference.manifest.preprocessing.size))
        frames[path.name] = read_image(path)

    expected = defaultdict(list)
    for label in reference.classes:
        for name, detection in _candidates(reference, frames, label):
            if all(detector.finds(frames[name], detection) for detector in detectors):
                expected[name].append(detection)
                break
    if not expected:
        raise MinefireError(
            f"{reference.manifest.model}: its precisions and engines agree on no detection, "
            "so a node could not check it. Train it for longer, or export only FP32."
        )
    probes = [Probe(file=name, detections=detections) for name, detections in expected.items()]
    for name, contents in zip(frames, _SCENES, strict=True):
        empty = Probe(file=name, detections=[])
        if not contents and all(detector.passes(empty) for detector in detectors):
            return [*probes, empty]
    return probes


def _candidates(detector: Detector, frames: dict[str, Pixels], label: str) -> list[tuple[str, Detection]]:
    """Each frame's top detection, best first.

    Those that the frame also gives upside down come last: an engine that garbled its input could pass them.
    """
    top = [(name, each) for name in frames for each in islice(detector.of_class(frames[name], label), 1)]
    return sorted(top, key=lambda each: (detector.finds(frames[each[0]][::-1], each[1]), -each[1].score))
