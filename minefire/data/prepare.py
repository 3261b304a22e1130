"""From sources on disk to a data set that is safe to train on or to score on."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from minefire.core.errors import MinefireError
from minefire.core.settings import validated
from minefire.data.assemble import describe_leaks, make_samples, read_sources, report_sources
from minefire.data.cache import prune_cache
from minefire.data.dataset import SPLITS, Dataset, Sample, Split
from minefire.data.documents import load_document, save_document
from minefire.data.findings import Findings, ImageSplit
from minefire.data.settings import DEFAULT_CLASSES, MAX_BAD_SHARE, DataSettings
from minefire.data.splitting.scenes import SceneFinder
from minefire.data.splitting.splits import SplitRecord, Splitter, members_of

DATASET_NAME = "dataset.json"
FINDINGS_NAME = "findings.json"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PreparedData:
    """A data set and its findings."""

    dataset: Dataset
    findings: Findings

    @property
    def problems(self) -> list[str]:
        return self.findings.problems

    def save(self, folder: Path) -> None:
        self.dataset.save(folder / DATASET_NAME)
        save_document(folder / FINDINGS_NAME, self.findings.model_dump())

    @classmethod
    def load(cls, folder: Path) -> "PreparedData":
        dataset = Dataset.load(folder / DATASET_NAME)
        return cls(dataset, Findings.model_validate(load_document(folder / FINDINGS_NAME)))


def prepare(settings: DataSettings, root: Path, state: Path | None) -> PreparedData:
    """Reads, groups and splits. `state` is a lasting folder for the record that makes splits stick.

    What is wrong with the data goes into the result's `problems`, so that a report can show it all.
    """
    sources = read_sources(settings, root)
    items = [item for source in sources for item in source.items]
    finder = SceneFinder(items, np.concatenate([source.info for source in sources]))
    record = SplitRecord.load(state)
    splitter = Splitter(items, finder, record, repr([source.folder.resolve() for source in sources]))
    splitter.assign(settings.split)
    scenes = finder.name_scenes(splitter.scenes)
    dataset = Dataset(
        settings.classes,
        tuple(make_samples(sources, splitter.splits, scenes)),
        {source.folder: source.archive for source in sources if source.archive},
        root.absolute(),
    )
    findings = report_sources(settings, sources)
    findings.leaks, leak_notes = describe_leaks(items, finder, splitter)
    findings.notes = leak_notes + splitter.notes
    findings.splits = [
        ImageSplit(item.source, item.name, scenes.get(index, ""), split)
        for index, (item, split) in enumerate(zip(items, splitter.splits, strict=True))
    ]
    if items and not (dataset.split("train") and dataset.split("val")):
        findings.problems.append(
            f"Too few scenes to both train and validate: the {len(items):,} images show "
            f"{len(splitter.scenes):,}, and drafts and false alarms can only be trained on. "
            "Add confirmed images from other cameras or videos."
        )
    if state and not findings.problems:
        record.save(state)
    prune_cache()
    return PreparedData(dataset, findings)


def settings_for(
    path: Path | str,
    classes: Sequence[str] | None = None,
    class_map: Mapping[str, str] | None = None,
    unlabelled: str = "set-aside",
    max_bad_share: float = MAX_BAD_SHARE,
) -> DataSettings:
    named = Path(path).resolve() if Path(path).name in ("", "..") else path
    source = {"path": str(named), "class_map": class_map or {}, "unlabelled": unlabelled}
    fields = {"classes": classes or DEFAULT_CLASSES, "sources": [source], "max_bad_share": max_bad_share}
    return validated(DataSettings, fields, "options")


def load_dataset(
    path: Path | str,
    classes: Sequence[str] | None = None,
    class_map: Mapping[str, str] | None = None,
    unlabelled: str = "set-aside",
    max_bad_share: float = MAX_BAD_SHARE,
) -> Dataset:
    """A set to train on. The classes default to those of fire and smoke that it has boxes for."""
    prepared = prepare(settings_for(path, classes, class_map, unlabelled, max_bad_share), Path.cwd(), None)
    prepared = prepared if classes else with_boxed_classes(prepared)
    _announce(prepared.findings)
    dataset = prepared.dataset
    boxed = [dataset.classes[class_id] for class_id in _boxed_ids(dataset)]
    if not boxed:
        raise MinefireError(f"{path}: no image has a box, so there is nothing to learn.")
    if missing := [name for name in dataset.classes if name not in boxed]:
        raise MinefireError(
            f"{path}: has no box of {missing[0]}. Label some, or say --classes {','.join(boxed)}"
        )
    return dataset


def _boxed_ids(dataset: Dataset) -> list[int]:
    return sorted({class_id for sample in dataset.samples for class_id in sample.class_ids.tolist()})


def with_boxed_classes(prepared: PreparedData) -> PreparedData:
    """Without the classes that no image has a box for."""
    dataset, findings, boxed = prepared.dataset, prepared.findings, _boxed_ids(prepared.dataset)
    if len(boxed) in (0, len(dataset.classes)):
        return prepared
    classes = tuple(dataset.classes[class_id] for class_id in boxed)
    samples = tuple(
        replace(
            s, class_ids=np.searchsorted(boxed, s.class_ids), labelled=tuple(s.labelled[i] for i in boxed)
        )
        for s in dataset.samples
    )
    note = (
        f"There are boxes only for {', '.join(classes)}, so a model trained on it will detect nothing else."
    )
    return PreparedData(
        replace(dataset, classes=classes, samples=samples),
        findings.model_copy(update={"notes": [*findings.notes, note]}),
    )


def load_for_scoring(
    path: Path | str,
    classes: Sequence[str],
    split: Split | None = None,
    trained_on: str | None = None,
    class_map: Mapping[str, str] | None = None,
    unlabelled: str = "set-aside",
    max_bad_share: float = MAX_BAD_SHARE,
) -> tuple[str, list[Sample], str]:
    """The name of a part to score a model on (a split, or "all"), its samples, and any leak warning.

    A set keeps its own split, and one with a single split or none is scored whole. The exception is the
    set whose digest is `trained_on`: there, only the split that training made is free of training images.
    """
    settings = settings_for(path, classes, class_map, unlabelled, max_bad_share)
    if trained_on:
        prepared = prepare(settings, Path.cwd(), None)
        if prepared.dataset.has_digest(trained_on):
            _announce(prepared.findings)
            name, chosen = _choose(prepared.dataset.samples, split, path)
            seen = any(sample.split == "train" for sample in chosen)
            return (
                name,
                chosen,
                "The model was trained on these images, so it scores too high." if seen else "",
            )
    (source,) = read_sources(settings, Path.cwd())
    _announce(report_sources(settings, [source]))
    finder, everything = SceneFinder(source.items, source.info), np.arange(len(source.items))
    scenes = members_of(everything, finder.group(everything, repr([source.folder.resolve()])))
    splits = [None if item.model_labelled else item.given_split or "train" for item in source.items]
    samples = make_samples([source], splits, finder.name_scenes(scenes))
    if not samples:
        raise MinefireError(f"{path}: all its labels are model-labelled drafts. Confirm some to score on.")
    name, chosen = _choose(samples, split, path)
    trained_scenes = {sample.scene for sample in samples if sample.split == "train"}
    if name in SPLITS[1:] and (leaked := sum(sample.scene in trained_scenes for sample in chosen)):
        warning = f"{leaked} of these {len(chosen)} images share a scene with this set's train split"
        return name, chosen, f"{warning}, so a model that learnt from it scores too high."
    return name, chosen, ""


def _choose(samples: Sequence[Sample], split: Split | None, path: Path | str) -> tuple[str, list[Sample]]:
    present = [name for name in SPLITS if any(sample.split == name for sample in samples)]
    if len(present) == 1:
        return "all", list(samples)
    chosen = split or present[-1]
    if chosen not in present:
        raise MinefireError(f"{path}: has no {chosen} split. Choose {' or '.join(present)} with --split.")
    return chosen, [sample for sample in samples if sample.split == chosen]


def _announce(findings: Findings) -> None:
    for line in findings.describe():
        log.warning("%s", line)
    if findings.problems:
        raise MinefireError("\n".join(findings.problems))
