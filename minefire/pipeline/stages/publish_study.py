"""Logs one study's report to MLflow, unless it is there."""

from minefire.pipeline.lineage import open_registry
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import STUDIES
from minefire.registry.tracking import log_report


def run(params: Params, study: str) -> None:
    with open_registry(params) as registry:
        log_report(registry, study, STUDIES / study)
