"""Where a workspace's images come from."""

from pathlib import Path

from minefire.data.settings import DataSettings, SourceSettings
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import FLEET_SOURCE, SCRATCH, STATE

DEMO_SOURCE = SCRATCH / "generated-scenes"


def data_settings(params: Params) -> DataSettings:
    """The listed sources or else generated scenes, and then what the fleet has sent home."""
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
