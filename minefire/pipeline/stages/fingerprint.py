"""Writes one hash for each stage to depend on: of its code, and of its files outside the workspace."""

from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.core.files import write_atomically
from minefire.data.dataset import portable
from minefire.data.reading.location import locate
from minefire.data.settings import SourceSettings
from minefire.models.weights import weights_hash
from minefire.pipeline.data import DEMO_SOURCE, data_settings
from minefire.pipeline.fingerprints import code_fingerprint, files_fingerprint
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import FINGERPRINTS


def run(params: Params) -> None:
    sources = {path for source in data_settings(params).sources for path in _files_of(source)}
    _write("dataset", code_fingerprint("dataset"), files_fingerprint(sources))
    for stage in ("validate", "export", "evaluate", "compare", "study"):
        _write(stage, code_fingerprint(stage))
    training_code = code_fingerprint("train")
    for model in params.candidates:
        _write(f"train@{model}", training_code, weights_hash(params.recipe(model).weights))


def _files_of(source: SourceSettings) -> list[Path]:
    if Path(source.path) == DEMO_SOURCE:
        return []
    try:
        return [Path(portable(path, Path.cwd())) for path in locate(source, Path()) if path]
    except MinefireError:  # The dataset stage says what is missing, unless it is frozen and needs none of it.
        return []


def _write(stage: str, *hashes: str) -> None:
    write_atomically(FINGERPRINTS / stage, "\n".join(hashes) + "\n")
