"""Writes a file for each stage to depend on, with hashes of what DVC cannot watch by itself.

That is the installed code, files outside the workspace, and settings with their defaults filled in.
"""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from minefire.core.code_version import code_hash
from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.data.clips import clip_table
from minefire.data.dataset import portable
from minefire.data.reading.location import locate
from minefire.data.settings import CLIPS, SourceSettings
from minefire.models.catalogue import CATALOGUE, training_code
from minefire.models.weights import weights_hash
from minefire.pipeline.data import DEMO_SOURCE, data_settings
from minefire.pipeline.inventory import start_inventory
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import FINGERPRINTS


def run(params: Params) -> None:
    start_inventory(params)
    sources = {path for source in data_settings(params).sources for path in _files_of(source)}
    clips = listing_hash([CLIPS, *filter(None, [clip_table(CLIPS)])])
    _write("dataset", listing_hash(sources), clips)
    _write("validate")
    for model in params.candidates:
        recipe = params.recipe(model)
        lines = [code_hash(*training_code(model)), recipe.model_dump_json(), weights_hash(recipe.weights)]
        write_atomically(FINGERPRINTS / f"train@{model}", "\n".join(lines) + "\n")
    _write("verifier", clips, params.verifier.model_dump_json(), weights_hash(params.verifier.weights))
    _write("export", clips, params.model_dump_json(include={"alarms", "confirmation", "verifier"}))
    _write("evaluate", clips)
    _write("compare")
    if params.run_studies:  # A study keeps its variants, and trains only those whose own hash is new.
        every_model = [module for model in CATALOGUE for module in training_code(model)]
        _write("study", code_hash(*every_model), *(e.recipe.model_dump_json() for e in CATALOGUE.values()))


def listing_hash(paths: Iterable[Path]) -> str:
    """Changes when a file in or under `paths` does. It reads no content, so it stays quick on large sets.

    A file that was only touched reruns one stage, whose unchanged output then stops the rest.
    """
    digest, waiting, seen = hashlib.sha256(), sorted(paths), set()
    while waiting:
        path = waiting.pop()
        if path.is_file():
            stat = path.stat()
            digest.update(os.fsencode(f"{path}\0{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}\n"))
        elif path.is_dir() and (real := path.resolve()) not in seen:
            seen.add(real)
            waiting += sorted(path.iterdir())
    return digest.hexdigest()


def _files_of(source: SourceSettings) -> list[Path]:
    if Path(source.path) == DEMO_SOURCE:
        return []
    try:
        return [Path(portable(path, Path.cwd())) for path in locate(source, Path()) if path]
    except MinefireError:  # The dataset stage says what is missing, unless it is frozen and needs none of it.
        return []


def _write(stage: str, *inputs: str) -> None:
    write_atomically(FINGERPRINTS / stage, "\n".join([code_hash(f"pipeline.stages.{stage}"), *inputs]) + "\n")
