"""Logs one study's report to MLflow, unless it is there."""

from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import STUDIES
from minefire.registry.store import Registry
from minefire.registry.tracking import log_report


def run(params: Params, study: str) -> None:
    with Registry.open(params.registry.name, create=True) as registry:
        log_report(registry, study, STUDIES / study)
