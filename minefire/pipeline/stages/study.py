"""Runs one study. Its finished variants lie outside the stage's output, so it resumes."""

from minefire.pipeline.data import validated_dataset
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import STUDIES, VARIANTS
from minefire.studies.run import run_study
from minefire.studies.tables import Study


def run(params: Params, study: Study) -> None:
    run_study(study, params.studies, validated_dataset(), VARIANTS, STUDIES / study)
