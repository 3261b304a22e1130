"""Trains one candidate. Its checkpoints lie outside the stage's output, which DVC deletes first."""

import shutil

from minefire.pipeline.data import validated_dataset
from minefire.pipeline.jobs import candidate_job, train_candidate
from minefire.pipeline.settings import Params
from minefire.pipeline.workspace import CHECKPOINTS, FINGERPRINTS, MODELS


def run(params: Params, model: str) -> None:
    trained = train_candidate(candidate_job(params, model), validated_dataset())
    shutil.copytree(trained, MODELS / model, dirs_exist_ok=True)
    # New code may give the same weights and another graph, which has to be exported too.
    shutil.copyfile(FINGERPRINTS / f"train@{model}", MODELS / model / "fingerprint.txt")
    # Nightly retraining would fill the disk with earlier runs, whose results DVC's cache holds anyway.
    for folder in CHECKPOINTS.iterdir():
        if folder != trained and folder.name.rpartition("-")[0] == model:
            shutil.rmtree(folder)
