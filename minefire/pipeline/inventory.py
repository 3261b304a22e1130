"""Notices images, labels and clips that have vanished since the last accepted version of the data."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from minefire.data.dataset import Dataset
from minefire.data.documents import load_document, save_document
from minefire.data.settings import CLIPS, FLEET_SOURCE
from minefire.fleet.collect import collected_scenes
from minefire.pipeline.data import DEMO_SOURCE, data_state, dataset_clips, is_validated
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import DATASET_FILE

log = logging.getLogger(__name__)

# Someone who corrects labels removes a few. Losses add up over runs until they are accepted.
TOLERATED_SHARE = 0.02

_IMAGES, _BOXES, _CLIPS = "images", " boxes", " clips"
_FLEET_CLIPS = "the fleet's clips"

# By what is counted, then by source, then by the file's hash: the count and the file's name
Inventory = dict[str, dict[str, dict[str, tuple[int, str]]]]


def check_inventory(params: Params, dataset: Dataset) -> list[str]:
    """The losses that must stop the run. Smaller ones are logged."""
    problems, present = [], _take_inventory(dataset)
    for kind, source, files in _tracked(params):
        counts = {key: count for each in present[kind].values() for key, (count, _) in each.items()}
        lost = [name for key, (count, name) in files.items() if counts.get(key, 0) < count]
        if not lost:
            continue
        what = f"images have lost {kind}" if kind.endswith(_BOXES) else f"{kind} have vanished"
        text = f"{source}: {len(lost):,} of {len(files):,} {what}, such as {min(lost)}."
        if len(lost) > (0 if kind.endswith(_CLIPS) else max(1, TOLERATED_SHARE * len(files))):
            problems.append(text)
        else:
            log.warning("%s", text)
    advice = "Bring them back or, if the change is meant, run `minefire data accept`."
    return [*problems, advice] if problems else []


def extend_inventory(params: Params, dataset: Dataset) -> None:
    """Adds what is new, and keeps what has vanished."""
    inventory = _take_inventory(dataset)
    for kind, source, files in _tracked(params):
        for key, (count, name) in files.items():
            if count > inventory[kind][source].get(key, (0, name))[0]:
                inventory[kind][source][key] = count, name
    save_document(_file(params), {"inventory": inventory})


def reset_inventory(params: Params, dataset: Dataset) -> None:
    save_document(_file(params), {"inventory": _take_inventory(dataset)})


def start_inventory(params: Params) -> None:
    """A workspace that has validated data but no inventory gets one, before that data is replaced."""
    if not _file(params).exists() and DATASET_FILE.exists():
        dataset = Dataset.load(DATASET_FILE)
        if is_validated(dataset) and all(sample.source != DEMO_SOURCE.name for sample in dataset.samples):
            reset_inventory(params, dataset)


def _file(params: Params) -> Path:
    return data_state(params) / "inventory.json"


def _tracked(params: Params) -> Iterator[tuple[str, str, dict[str, tuple[int, str]]]]:
    """What should still be there. The collector itself removes files when an operator changes a mark."""
    if params.generates_scenes or not _file(params).exists():
        return
    collected = {FLEET_SOURCE.name: FLEET_SOURCE, _FLEET_CLIPS: CLIPS}
    inventory: Inventory = load_document(_file(params))["inventory"]
    for kind, sources in inventory.items():
        if not kind.endswith(_BOXES) or kind.removesuffix(_BOXES) in params.data.classes:
            for source, files in sources.items():
                if not (source in collected and collected[source].is_dir()):
                    yield kind, source, files


def _take_inventory(dataset: Dataset) -> Inventory:
    inventory: Inventory = defaultdict(lambda: defaultdict(dict))
    for sample in dataset.samples:
        if not sample.model_labelled:  # Drafts are there to be corrected or thrown away.
            name = sample.path.stem.removesuffix(f"-{sample.sha256[:12]}") + sample.path.suffix
            counts = Counter(
                [_IMAGES, *(dataset.classes[class_id] + _BOXES for class_id in sample.class_ids)]
            )
            for kind, count in counts.items():
                inventory[kind][sample.source][sample.sha256[:16]] = count, name
    collected = collected_scenes(Path())
    for sha256, clip in dataset_clips().items():
        source = _FLEET_CLIPS if clip.path.stem in collected else str(CLIPS)
        inventory[clip.kind + _CLIPS][source][sha256[:16]] = 1, clip.path.name
    return inventory
