"""Chooses the frames with which a node proves that a model works on its own hardware."""

from collections.abc import Sequence

from minefire.core.bundle import Probe
from minefire.core.detections import Detections
from minefire.core.images import read_image, write_jpeg
from minefire.core.letterbox import resize_long_side
from minefire.data.dataset import Sample
from minefire.metrics.scoring import MIN_SCORE
from minefire.runtime.detector import Detector

_TRIES = 8


def choose_probes(
    detectors: Sequence[Detector], samples: Sequence[Sample], found: Sequence[Detections]
) -> list[Probe]:
    """The clearest image of each class and the quietest of all, on which every precision agrees."""
    reference = detectors[0]

    def first_agreed(name: str, strengths: list[float], class_id: int | None) -> list[Probe]:
        path = reference.folder / name
        for _, index in sorted(((strength, index) for index, strength in enumerate(strengths)), reverse=True)[
            :_TRIES
        ]:
            write_jpeg(
                path, resize_long_side(read_image(samples[index].path), reference.manifest.preprocessing.size)
            )
            seen = reference(read_image(path), MIN_SCORE)
            expected = [] if class_id is None else list(seen.where(seen.class_ids == class_id))[:1]
            probe = Probe(file=name, detections=expected)
            if (expected or class_id is None) and all(detector.passes(probe) for detector in detectors):
                return [probe]
        path.unlink()
        return []

    probes = []
    for class_id in range(len(reference.classes)):
        strengths = [float(each.scores[each.class_ids == class_id].max(initial=0)) for each in found]
        probes += first_agreed(f"probe-{class_id}.jpg", strengths, class_id)
    return probes + first_agreed(
        "probe-quiet.jpg", [-float(each.scores.max(initial=0)) for each in found], None
    )
