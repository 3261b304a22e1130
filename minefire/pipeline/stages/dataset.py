"""Copies images and clips into one self-contained folder, which DVC versions and other machines can pull."""

import logging
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.core.files import sha256_file
from minefire.core.progress import progress
from minefire.data.clips import Clip, load_clips
from minefire.data.dataset import SPLITS, Dataset, Sample
from minefire.data.demo.generate import generate_demo
from minefire.data.prepare import prepare
from minefire.data.settings import CLIPS
from minefire.data.splitting.clips import split_clips
from minefire.data.splitting.splits import SplitRecord
from minefire.pipeline.data import DEMO_SOURCE, data_settings, data_state, save_clips
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import CLIP_STATE, DATASET, PARAMS

log = logging.getLogger(__name__)


def run(params: Params) -> None:
    settings = data_settings(params)
    if not settings.sources:
        raise MinefireError(f"{PARAMS}: data.sources is empty. List your folders of labelled images there.")
    if params.generates_scenes:
        generate_demo(DEMO_SOURCE, params.demo.images, params.demo.seed)
    prepared = prepare(settings, Path.cwd(), data_state(params))
    samples = tuple(map(_copied, progress(prepared.dataset.samples, "Copying images", unit="image")))
    snapshot = Dataset(prepared.dataset.classes, samples)
    replace(prepared, dataset=snapshot).save(DATASET)
    log.info("Images: %s.", ", ".join(f"{len(snapshot.split(split)):,} in {split}" for split in SPLITS))
    if CLIPS.is_dir():
        _add_clips(params)


def _copied(sample: Sample) -> Sample:
    copy = DATASET / "images" / f"{sample.path.stem[:48]}-{sample.sha256[:12]}{sample.path.suffix}"
    _copy(sample.path, copy, sample.sha256)
    return replace(sample, path=copy.absolute())


def _add_clips(params: Params) -> None:
    clips: dict[str, Clip] = {}
    for clip in load_clips(CLIPS):
        first = clips.setdefault(sha256_file(clip.path), clip)
        if (first.kind, first.split) != (clip.kind, clip.split):
            raise MinefireError(f"{clip.path}: is a copy of {first.path}. Delete one of them.")
        if first is not clip:
            log.warning("%s: skipped, as a copy of %s", clip.path, first.path)
    record = SplitRecord.load(CLIP_STATE)
    clips = split_clips(clips, params.data.split, record)
    record.save(CLIP_STATE)
    for sha256, clip in clips.items():
        _copy(clip.path, DATASET / clip.path, sha256)
    save_clips({sha256: replace(clip, path=DATASET / clip.path) for sha256, clip in clips.items()})
    for split in SPLITS:
        if kinds := Counter(clip.kind for clip in clips.values() if clip.split == split):
            log.info("Clips in %s: %s.", split, ", ".join(f"{n:,} {kind}" for kind, n in kinds.items()))


def _copy(original: Path, copy: Path, sha256: str) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(original, copy)
    if sha256_file(copy) != sha256:
        raise MinefireError(f"{original}: changed while it was being read. Run again.")
