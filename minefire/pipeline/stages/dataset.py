"""Reads the sources into one self-contained folder, which DVC versions and other machines can pull."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.core.files import sha256_file
from minefire.core.progress import progress
from minefire.data.dataset import SPLITS, Dataset, Sample
from minefire.data.demo.generate import generate_demo
from minefire.data.prepare import prepare
from minefire.pipeline.data import DEMO_SOURCE, data_settings, data_state
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import DATASET, PARAMS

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


def _copied(sample: Sample) -> Sample:
    copy = DATASET / "images" / f"{sample.path.stem[:48]}-{sample.sha256[:12]}{sample.path.suffix}"
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(sample.path, copy)
    if sha256_file(copy) != sample.sha256:
        raise MinefireError(f"{sample.path}: changed while it was being read. Run again.")
    return replace(sample, path=copy.absolute())
