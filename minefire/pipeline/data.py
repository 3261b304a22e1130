"""A workspace's data: its sources, and the validated version that the later stages read."""

from collections.abc import Mapping
from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.data.clips import Clip
from minefire.data.dataset import Dataset, Split
from minefire.data.documents import load_document, save_document
from minefire.data.settings import FLEET_SOURCE, DataSettings, SourceSettings
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import CLIPS_FILE, DATASET_FILE, SCRATCH, STATE, VALIDATED

DEMO_SOURCE = SCRATCH / "generated-scenes"


def data_settings(params: Params) -> DataSettings:
    """The listed sources or else generated scenes, and then the frames collected from the fleet."""
    sources = (
        [SourceSettings(path=str(DEMO_SOURCE))] if params.generates_scenes else list(params.data.sources)
    )
    if FLEET_SOURCE.is_dir() and all(
        Path(source.path).resolve() != FLEET_SOURCE.resolve() for source in sources
    ):
        sources.append(SourceSettings(path=str(FLEET_SOURCE)))
    return params.data.model_copy(update={"sources": tuple(sources)})


def data_state(params: Params) -> Path:
    """Generated scenes keep their own record, or the first real images would count as drift."""
    return STATE / "demo" if params.generates_scenes else STATE


def is_validated(dataset: Dataset) -> bool:
    return VALIDATED.is_file() and dataset.has_digest(VALIDATED.read_text(encoding="utf-8-sig").strip())


def validated_dataset() -> Dataset:
    if not is_validated(dataset := Dataset.load(DATASET_FILE)):
        raise MinefireError(
            f"{DATASET_FILE}: this version has not passed validation. Run `dvc repro validate`."
        )
    return dataset


def save_clips(clips: Mapping[str, Clip]) -> None:
    rows = {sha256: vars(clip) | {"path": clip.path.as_posix()} for sha256, clip in clips.items()}
    save_document(CLIPS_FILE, {"clips": rows})


def dataset_clips(split: Split | None = None) -> dict[str, Clip]:
    """The clips of this version of the data, by SHA-256."""
    rows = load_document(CLIPS_FILE)["clips"] if CLIPS_FILE.exists() else {}
    clips = {sha256: Clip(**row | {"path": Path(row["path"])}) for sha256, row in rows.items()}
    return {sha256: clip for sha256, clip in clips.items() if split in (None, clip.split)}
