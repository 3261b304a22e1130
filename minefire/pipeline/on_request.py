"""Runs a study whether or not params.yaml lists it."""

from pathlib import Path

from minefire.pipeline.dvc import run_dvc
from minefire.pipeline.settings import load_params
from minefire.pipeline.stages import publish_study, study
from minefire.pipeline.workspace import PARAMS, STUDIES, hold
from minefire.studies.tables import Study


def run_study_now(name: Study) -> Path:
    """Brings the data up to date first. Returns the report."""
    params = load_params(PARAMS)
    with hold():
        if name in params.run_studies:
            run_dvc("repro", f"publish_study@{name}")
        else:
            run_dvc("repro", "validate")
            study.run(params, name)
            publish_study.run(params, name)
    return STUDIES / name / "report.html"
