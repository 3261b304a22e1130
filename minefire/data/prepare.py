"""From sources on disk to a data set that is safe to train on or to score on."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from minefire.core.errors import MinefireError
from minefire.core.settings import validated
from minefire.data.assemble import describe_leaks, make_samples, read_sources, report_sources
from minefire.data.dataset import SPLITS, Dataset, Sample, Split
from minefire.data.documents import load_document, save_document
from minefire.data.findings import Findings
from minefire.data.settings import DEFAULT_CLASSES, DataSettings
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
    dataset = Dataset(
        settings.classes,
        tuple(make_samples(sources, splitter.splits, finder.name_scenes(splitter.scenes))),
        {source.folder: source.archive for source in sources if source.archive},
        root.absolute(),
    )
    findings = report_sources(settings, sources)
    findings.leaks, leak_notes = describe_leaks(items, finder, splitter)
    findings.notes = leak_notes + splitter.notes
    if items and not (dataset.split("train") and dataset.split("val")):
        findings.problems.append(
            f"Too few scenes to both train and validate: the {len(items):,} images show "
            f"{len(splitter.scenes):,}, and model-labelled ones can only be trained on. "
            "Add confirmed images from other cameras or videos."
        )
    if state and not findings.problems:
        record.save(state)
    return PreparedData(dataset, findings)


def settings_for(
    path: Path | str,
    classes: Sequence[str] | None = None,
    class_map: Mapping[str, str] | None = None,
    unlabelled: str = "set-aside",
) -> DataSettings:
    named = Path(path).resolve() if Path(path).name in ("", "..") else path
    source = {"path": str(named), "class_map": class_map or {}, "unlabelled": unlabelled}
    return validated(DataSettings, {"classes": classes or DEFAULT_CLASSES, "sources": [source]}, "options")


def load_dataset(
    path: Path | str,
    classes: Sequence[str] | None = None,
    class_map: Mapping[str, str] | None = None,
    unlabelled: str = "set-aside",
) -> Dataset:
    """A set to train on. The classes default to those of fire and smoke that it has boxes for."""
    prepared = prepare(settings_for(path, classes, class_map, unlabelled), Path.cwd(), None)
    _announce(prepared.findings)
    return prepared.dataset if classes else _without_unboxed_classes(prepared.dataset, path)


def _without_unboxed_classes(dataset: Dataset, path: Path | str) -> Dataset:
    boxed = np.unique(np.concatenate([sample.class_ids for sample in dataset.samples]))
    if len(boxed) == 0:
        raise MinefireError(f"{path}: no image has a box, so there is nothing to learn.")
    if len(boxed) == len(dataset.classes):
        return dataset
    classes = tuple(dataset.classes[class_id] for class_id in boxed)
    log.warning("%s has boxes only for %s, so the model will detect nothing else.", path, ", ".join(classes))
    samples = tuple(
        replace(s, class_ids=boxed.searchsorted(s.class_ids), labelled=tuple(s.labelled[i] for i in boxed))
        for s in dataset.samples
    )
    return replace(dataset, classes=classes, samples=samples)


def load_for_scoring(
    path: Path | str,
    classes: Sequence[str],
    split: Split | None = None,
    trained_on: str | None = None,
    class_map: Mapping[str, str] | None = None,
    unlabelled: str = "set-aside",
) -> tuple[str, list[Sample], str]:
    """The name of a part to score a model on (a split, or "all"), its samples, and any leak warning.

    A set keeps its own split, and one with a single split or none is scored whole. The exception is the
    set whose digest is `trained_on`: there, only the split that training made is free of training images.
    """
    settings = settings_for(path, classes, class_map, unlabelled)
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
