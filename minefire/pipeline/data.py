"""A workspace's data: its sources, and the validated version that the later stages read."""

from pathlib import Path

from minefire.core.errors import MinefireError
from minefire.data.dataset import Dataset
from minefire.data.settings import FLEET_SOURCE, DataSettings, SourceSettings
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import DATASET_FILE, SCRATCH, STATE, VALIDATED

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


def validated_dataset() -> Dataset:
    dataset = Dataset.load(DATASET_FILE)
    if not VALIDATED.is_file() or VALIDATED.read_text(encoding="utf-8-sig").strip() != dataset.digest:
        raise MinefireError(
            f"{DATASET_FILE}: this version has not passed validation. Run `dvc repro validate`."
        )
    return dataset
