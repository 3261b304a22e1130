"""Reads all the sources, and turns what they hold into samples and findings."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from minefire.core.errors import MinefireError
from minefire.data.dataset import Sample, Split
from minefire.data.findings import Findings, LeakedImage, SourceFindings
from minefire.data.reading.source import Source, SourceImage, read_source
from minefire.data.settings import DataSettings
from minefire.data.splitting.scenes import SceneFinder
from minefire.data.splitting.splits import Splitter

_CANDIDATES_TRIED = 200


def read_sources(settings: DataSettings, root: Path) -> list[Source]:
    if not settings.sources:
        raise MinefireError("No data: list a folder or a zip file under data.sources in params.yaml.")
    uses = Counter(source.name for source in settings.sources)
    return [
        read_source(source, settings.classes, root, source.name if uses[source.name] == 1 else source.path)
        for source in settings.sources
    ]


def report_sources(settings: DataSettings, sources: Sequence[Source]) -> Findings:
    findings = Findings(settings=settings, sources=[], leaks=[], notes=[], problems=[])
    for given, source in zip(settings.sources, sources, strict=True):
        described = {key: getattr(source, key) for key in ("name", "format", "faults", "mended", "notes")}
        described["mends"] = Counter(mend.cause for mend in source.mended)
        found = SourceFindings(path=given.path, usable=len(source.items), **described)
        findings.sources.append(found)
        if source.unknown_classes:
            findings.problems.append(source.unknown_classes)
        if found.bad_share > settings.max_bad_share:
            needed = min(math.floor(found.bad_share * 100) + 1, 100) / 100
            findings.problems.append(
                f"{source.name}: {found.bad_share:.1%} of it is unusable, over the limit of "
                f"{settings.max_bad_share:.1%}. Mend or remove the files that were set aside, such as "
                f"{source.faults[0]}\nTo go on without them, say --max-bad-share {needed:g}, "
                "or set data.max_bad_share in params.yaml."
            )
    if not any(source.items or source.faults for source in sources):
        findings.problems.append(f"No usable images in {', '.join(each.path for each in settings.sources)}.")
    return findings


def make_samples(
    sources: Sequence[Source], splits: Sequence[Split | None], scenes: Mapping[int, str]
) -> list[Sample]:
    """`splits` and `scenes` go by each item's place among all the sources' items."""
    items = [(source.folder, item) for source in sources for item in source.items]
    boxes = np.array([box for _, item in items for box in item.boxes], np.float32).reshape(-1, 4)
    class_ids = np.array([class_id for _, item in items for class_id in item.class_ids], np.int64)
    samples, end = [], 0
    for index, ((folder, item), split) in enumerate(zip(items, splits, strict=True)):
        own = slice(end, end := end + len(item.boxes))
        if split:
            samples.append(
                Sample(
                    path=folder / item.name,
                    width=item.width,
                    height=item.height,
                    boxes=boxes[own],
                    class_ids=class_ids[own],
                    labelled=item.labelled,
                    split=split,
                    scene=scenes[index],
                    source=item.source,
                    brightness=item.brightness,
                    sha256=item.sha256,
                    model_labelled=item.model_labelled,
                    false_alarm=item.false_alarm,
                )
            )
    return samples


def describe_leaks(
    items: Sequence[SourceImage], finder: SceneFinder, splitter: Splitter
) -> tuple[list[tuple[LeakedImage, LeakedImage]], list[str]]:
    """Each leaked image with its nearest match, and a note for each source that leaks."""

    def describe(item: SourceImage) -> LeakedImage:
        return LeakedImage(source=item.source, name=item.name, split=item.given_split or "train")

    pairs = [
        (
            describe(items[leak.image]),
            describe(items[finder.closest(leak.image, leak.others[:_CANDIDATES_TRIED])]),
        )
        for leak in splitter.leaks
    ]
    held_out = Counter(item.source for item in items if item.given_split in ("val", "test"))
    leaked = Counter((image.source, match.split) for image, match in pairs)
    notes = [
        f"{source}: its own split leaks: {count:,} of {held_out[source]:,} held-out images "
        f"share a scene with {split}."
        for (source, split), count in sorted(leaked.items())
    ]
    return pairs, notes + [
        f"{name}: mended by splitting it again, by scene." for name in sorted(splitter.resplit)
    ]
